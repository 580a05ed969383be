//! The plain evaluator, which defines what every expression means.

use std::borrow::Cow;
use std::cmp::Ordering;

use flott_operators::formats::Field;
use smallvec::SmallVec;

use super::functions::Function;
use super::like::Like;
use super::set::Set;
use super::tree::{Comparison, Expr, Op};
use super::value::within;
use super::{Event, Extension, Number, Type, Value, json};
use crate::fields::spelling;

/// A value that could not be read as the type it met, and so counted as NULL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    /// The slot of the field that the value came from.
    pub(crate) slot: usize,
    pub(crate) value: Value<'static>,
    pub(crate) wanted: Type,
}

/// How many fields' numbers are remembered for an event.
const REMEMBERED_NUMBERS: usize = 8;

/// A call is NULL if its arguments, with those of the calls around it, hold more text than this.
const MAX_HELD_BYTES: usize = 64 << 20;

/// A `LIKE` pattern that depends on the event is NULL if it is longer than one in a rule's text can be.
const MAX_PATTERN_BYTES: usize = 1 << 20;

/// Evaluates any number of expressions against one event.
pub(crate) struct Evaluator<'a> {
    event: &'a dyn Event,
    /// The fields already read as numbers, by slot.
    numbers: SmallVec<[(usize, Number); REMEMBERED_NUMBERS]>,
    /// The text in the arguments of the calls that are under way.
    held_bytes: usize,
    pub(crate) failures: Vec<Failure>,
    /// Why an [`Extension`] failed, if one did.
    pub(crate) fault: Option<String>,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(event: &'a dyn Event) -> Self {
        Self { event, numbers: SmallVec::new(), held_bytes: 0, failures: Vec::new(), fault: None }
    }

    #[inline]
    pub(crate) fn value(&mut self, expr: &'a Expr) -> Value<'a> {
        match expr {
            Expr::Literal(literal) => literal.value.borrowed(),
            Expr::Field(slot) => self.event.value(*slot),
            Expr::Apply(op, operands) => self.apply(expr, op, operands).unwrap_or_default(),
        }
    }

    /// A condition's value in three-valued logic.
    pub(crate) fn truth(&mut self, expr: &'a Expr) -> Option<bool> {
        let Expr::Apply(op, operands) = expr else { return self.converted(expr, Type::Boolean).to_bool() };
        match op {
            Op::And => all(operands.iter().map(|operand| self.truth(operand))),
            Op::Or => any(operands.iter().map(|operand| self.truth(operand))),
            Op::Not => self.truth(&operands[0]).map(|truth| !truth),
            Op::Is(wanted) => Some(self.truth(&operands[0]) == Some(*wanted)),
            Op::IsNull => Some(self.value(&operands[0]).is_null()),
            Op::Compare(comparison) => {
                let order = if let Some(Value::Number(right)) = operands[1].as_literal() {
                    self.number(&operands[0])?.cmp(right)
                } else {
                    let left = self.value(&operands[0]);
                    match comparison {
                        Comparison::Equal | Comparison::NotEqual => {
                            self.compare_to(&left, &operands[0], &operands[1])?
                        }
                        _ => self.order_against(&left, &operands[0], &operands[1])?,
                    }
                };
                Some(comparison.holds(order))
            }
            Op::Same => {
                let (left, right) = (self.value(&operands[0]), self.value(&operands[1]));
                let order = self.compare((&left, &operands[0]), (&right, &operands[1]));
                Some(order.map_or(left.is_null() && right.is_null(), Ordering::is_eq))
            }
            Op::Between { symmetric: false }
                if let [Some(Value::Number(low)), Some(Value::Number(high))] =
                    [1, 2].map(|it| operands[it].as_literal()) =>
            {
                self.number(&operands[0]).map(|number| (*low..=*high).contains(&number))
            }
            Op::Between { symmetric } => {
                let value = self.value(&operands[0]);
                let [low, high] =
                    [1, 2].map(|bound| self.order_against(&value, &operands[0], &operands[bound]));
                let between = |low: Option<Ordering>, high: Option<Ordering>| {
                    all([low.map(Ordering::is_ge), high.map(Ordering::is_le)])
                };
                if *symmetric { any([between(low, high), between(high, low)]) } else { between(low, high) }
            }
            Op::In(set) => self.is_in(set, operands),
            Op::Like(like) => Some(like.matches(&self.value(&operands[0]).into_text()?)),
            Op::LikeComputed { escape } => {
                let pattern =
                    self.value(&operands[1]).into_text().filter(|it| it.len() <= MAX_PATTERN_BYTES)?;
                let like = Like::new(&pattern, *escape).ok()?;
                Some(like.matches(&self.value(&operands[0]).into_text()?))
            }
            _ => self.converted(expr, Type::Boolean).to_bool(),
        }
    }

    /// The value as a number.
    pub(crate) fn number(&mut self, expr: &'a Expr) -> Option<Number> {
        match expr {
            Expr::Literal(literal) => literal.value.to_number(),
            Expr::Field(slot) => {
                if let Some((_, number)) = self.numbers.iter().find(|(known, _)| known == slot) {
                    return Some(*number);
                }
                let number = self.event.number(*slot).or_else(|| self.read_number(expr))?;
                if self.numbers.len() < REMEMBERED_NUMBERS {
                    self.numbers.push((*slot, number));
                }
                Some(number)
            }
            Expr::Apply(Op::Arithmetic(operators), operands) => {
                let first = self.number(&operands[0])?;
                let mut steps = operators.iter().zip(&operands[1..]);
                steps.try_fold(first, |left, (operator, right)| operator.apply(left, self.number(right)?))
            }
            Expr::Apply(..) => self.read_number(expr),
        }
    }

    fn read_number(&mut self, expr: &'a Expr) -> Option<Number> {
        let value = self.value(expr);
        let number = value.to_number();
        if number.is_none() {
            self.fail(expr, &value, Type::Number);
        }
        number
    }

    /// Works out `expr`, which is `op` applied to `operands`. `None` is NULL.
    fn apply(&mut self, expr: &'a Expr, op: &'a Op, operands: &'a [Expr]) -> Option<Value<'a>> {
        match op {
            Op::And
            | Op::Or
            | Op::Not
            | Op::Is(_)
            | Op::IsNull
            | Op::Compare(_)
            | Op::Same
            | Op::Between { .. }
            | Op::In(_)
            | Op::Like(_)
            | Op::LikeComputed { .. } => self.truth(expr).map(Value::Bool),
            Op::Arithmetic(_) => self.number(expr).map(Value::Number),
            Op::Regexp(regexp) => {
                let text = self.value(&operands[0]).into_text()?;
                let argument = operands.get(1).map(|argument| self.value(argument));
                regexp.apply(text, argument)
            }
            Op::Case => {
                let (branches, otherwise) = operands.as_chunks();
                let taken = branches.iter().find(|[when, _]| self.truth(when) == Some(true));
                Some(self.value(taken.map_or(&otherwise[0], |[_, then]| then)))
            }
            Op::CaseOf => {
                let value = self.value(&operands[0]);
                let (branches, otherwise) = operands[1..].as_chunks();
                let taken = (branches.iter()).find(|[when, _]| {
                    self.compare_to(&value, &operands[0], when).is_some_and(Ordering::is_eq)
                });
                Some(self.value(taken.map_or(&otherwise[0], |[_, then]| then)))
            }
            Op::Coalesce => operands.iter().map(|operand| self.value(operand)).find(|value| !value.is_null()),
            Op::NullIf => {
                let value = self.value(&operands[0]);
                let order = self.compare_to(&value, &operands[0], &operands[1]);
                order.is_none_or(Ordering::is_ne).then_some(value)
            }
            Op::Extreme(wanted) => self.extreme(*wanted, operands),
            Op::Cast(cast) => {
                let value = self.value(&operands[0]);
                let failed = match cast.apply(value) {
                    Ok(value) => return Some(value),
                    Err(failed) => failed,
                };
                if !cast.is_try {
                    self.fail(&operands[0], &failed, cast.target.data_type());
                }
                None
            }
            Op::Path(keys) => match self.value(&operands[1]) {
                Value::Json(Cow::Borrowed(text)) => json::follow(Field::Json(text), keys).map(Value::from),
                Value::Json(text) | Value::Text(text) | Value::Cell(text) => within(text, |text| {
                    keys.iter().try_fold(text, |text, key| json::member(text, key)).map(json::value)
                }),
                _ => None,
            }
            .or_else(|| Some(self.value(&operands[0]))),
            Op::Call(function) => {
                let held_outside = self.held_bytes;
                let value = self.call(function, operands);
                self.held_bytes = held_outside;
                value
            }
            Op::Extension(extension) => self.extend(extension, operands),
        }
    }

    fn is_in(&mut self, set: &Set, operands: &'a [Expr]) -> Option<bool> {
        let value = self.value(&operands[0]);
        if value.is_null() {
            return None;
        }
        let in_set = set.contains(&value);
        let in_rest =
            operands[1..].iter().map(|item| self.compare_to(&value, &operands[0], item).map(Ordering::is_eq));
        let found = any(std::iter::once(in_set.ok()).chain(in_rest));
        if let (None, Err(wanted)) = (found, in_set) {
            self.fail(&operands[0], &value, wanted);
        }
        found
    }

    fn extreme(&mut self, wanted: Ordering, operands: &'a [Expr]) -> Option<Value<'a>> {
        let mut best = (self.value(&operands[0]), &operands[0]);
        for operand in &operands[1..] {
            let value = self.value(operand);
            if self.compare((&value, operand), (&best.0, best.1))? == wanted {
                best = (value, operand);
            }
        }
        Some(best.0)
    }

    fn call(&mut self, function: &Function, operands: &'a [Expr]) -> Option<Value<'a>> {
        let mut arguments = SmallVec::<[Value<'a>; 3]>::new();
        for (position, operand) in operands.iter().enumerate() {
            let parameter = function.parameter(position);
            let argument = self.converted(operand, parameter.data_type());
            self.held_bytes += argument.as_str().map_or(0, str::len);
            if (argument.is_null() && !parameter.takes_null()) || self.held_bytes > MAX_HELD_BYTES {
                return None;
            }
            arguments.push(argument);
        }
        function.call(&mut arguments)
    }

    #[inline(never)]
    fn extend(&mut self, extension: &Extension, operands: &'a [Expr]) -> Option<Value<'a>> {
        let mut values: SmallVec<[_; 2]> = operands.iter().map(|operand| self.value(operand)).collect();
        extension.call(&mut values).map_err(|fault| self.fault = Some(fault)).ok()
    }

    fn converted(&mut self, expr: &'a Expr, wanted: Type) -> Value<'a> {
        self.value(expr).convert(wanted).unwrap_or_else(|value| {
            self.fail(expr, &value, wanted);
            Value::Null
        })
    }

    /// Compares `left`, which is the value of `source`, to the value of `right`.
    fn compare_to(&mut self, left: &Value<'_>, source: &'a Expr, right: &'a Expr) -> Option<Ordering> {
        match right {
            Expr::Literal(literal) => self.compare((left, source), (&literal.value, right)),
            _ => {
                let value = self.value(right);
                self.compare((left, source), (&value, right))
            }
        }
    }

    /// Like [`compare_to`](Self::compare_to), for a question of order. Two cells that are not both numbers are text,
    /// unless one is a number or date in a local spelling, whose letters would give the wrong order.
    fn order_against(&mut self, left: &Value<'_>, source: &'a Expr, right: &'a Expr) -> Option<Ordering> {
        let value = self.value(right);
        if let (Value::Cell(one), Value::Cell(other)) = (left, &value) {
            for (text, cell, source) in [(one, left, source), (other, &value, right)] {
                if let Some(wanted) = spelling::local_type(text) {
                    self.fail(source, cell, wanted);
                    return None;
                }
            }
        }
        self.compare((left, source), (&value, right))
    }

    /// Compares two values, each given with the expression it came from.
    fn compare(&mut self, left: (&Value<'_>, &'a Expr), right: (&Value<'_>, &'a Expr)) -> Option<Ordering> {
        let order = left.0.compare(right.0);
        if order.is_none() && !left.0.is_null() && !right.0.is_null() {
            // A literal is what its author meant. Between two fields, the text is what failed to convert.
            let blame_right = left.1.as_literal().is_some()
                || (right.1.as_literal().is_none() && left.0.as_str().is_none());
            let (culprit, other) = if blame_right { (right, left) } else { (left, right) };
            self.fail(culprit.1, culprit.0, other.0.data_type());
        }
        order
    }

    /// Notes that `value`, which `source` gave, is no `wanted`. NULL is of every type.
    #[cold]
    pub(crate) fn fail(&mut self, source: &Expr, value: &Value<'_>, wanted: Type) {
        if value.is_null() {
            return;
        }
        let mut holder = None;
        source.visit_references(&mut |reference| {
            if let Expr::Field(slot) = reference
                && Value::from(self.event.field(*slot)) == *value
            {
                holder.get_or_insert(*slot);
            }
        });
        if let Some(slot) = holder.or_else(|| source.first_field())
            && !self.failures.iter().any(|failure| failure.slot == slot)
        {
            self.failures.push(Failure { slot, value: value.borrowed().into_owned(), wanted });
        }
    }
}

/// The number that a field spells, read without making a [`Value`] of it.
#[inline(always)]
pub(crate) fn number_in(field: &Field<'_>) -> Option<Number> {
    let text: &str = match field {
        Field::Number(text) => text,
        Field::Text(text) | Field::Cell(text) => text,
        _ => return None,
    };
    Number::parse(text)
}

/// SQL's OR, which stops at the first TRUE.
pub(super) fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return Some(true),
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

/// SQL's AND, which stops at the first FALSE.
fn all(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    any(truths.into_iter().map(|truth| truth.map(|truth| !truth))).map(|found| !found)
}
