//! Notices dates that a rule gets wrong without any conversion having failed.

use std::sync::Arc;

use flott_operators::formats::{Field, Row};

use super::{Rule, RuleBook};
use crate::expr::tree::{Expr, Op};
use crate::expr::{Value, excerpt};
use crate::fields::{calendar, lookalike};

/// The length of `2024-03-01 09:05:00`. Fractions and offsets do not upset the order much.
const COMPARED_BYTES: usize = 19;

/// A warning, if some rule is likely to misread the date that `event` has in `field`.
pub(super) fn doubt(book: &RuleBook, event: &Row, field: &str) -> Option<String> {
    number_as_time(book, event, field).or_else(|| mismatch(book, event, field))
}

/// A rule takes a number for epoch milliseconds, and that gives an unlikely time.
fn number_as_time(book: &RuleBook, event: &Row, field: &str) -> Option<String> {
    let number = Value::from(event.get(field)).to_number()?;
    let cure = match lookalike(number.floor().to_i64()?)? {
        "excel" => format!("TO_TIMESTAMP_LTZ((`{field}` - 25569) * 86400000, 3) for a spreadsheet's days"),
        "epoch-seconds" => format!("TO_TIMESTAMP_LTZ(`{field}`, 0) for seconds"),
        pattern => format!("TO_TIMESTAMP(`{field}`, '{pattern}')"),
    };
    let is_cast = |rule: &&Arc<Rule>| {
        slot_of(rule, field).is_some_and(|slot| casts_to_time(rule.predicate.root(), slot))
    };
    let (place, id) = (event.origin(), book.rules().find(is_cast)?.id());
    Some(format!(
        "{place}: rule `{id}` reads {number} in `{field}` as epoch milliseconds. If it is not, write {cure}"
    ))
}

fn casts_to_time(expr: &Expr, slot: usize) -> bool {
    match expr {
        Expr::Apply(Op::Cast(cast), operands) if operands[..] == [Expr::Field(slot)] => cast.is_to_time(),
        Expr::Apply(_, operands) => operands.iter().any(|operand| casts_to_time(operand, slot)),
        _ => false,
    }
}

fn slot_of(rule: &Rule, field: &str) -> Option<usize> {
    rule.predicate.fields().iter().position(|name| name == field)
}

/// A rule compares a date in quotes with one that is written in another way. Both are text, so they compare letter
/// by letter.
fn mismatch(book: &RuleBook, event: &Row, field: &str) -> Option<String> {
    let (Field::Text(value) | Field::Cell(value)) = event.get(field) else { return None };
    if !may_be_date(&value) {
        return None;
    }
    book.rules().find_map(|rule| {
        let date = unlike_date(rule.predicate.root(), slot_of(rule, field)?, &value)?;
        Some(format!(
            "{}: rule `{}` compares `{field}` with '{date}' letter by letter, and here it is written '{}'. To \
             compare times, write TIMESTAMP '…', and for a day-first or month-first field TO_TIMESTAMP({field}, \
             'dd/MM/yyyy HH:mm')",
            event.origin(),
            rule.id(),
            excerpt(&value)
        ))
    })
}

/// Spares most fields the search through all rules.
fn may_be_date(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    digits >= 8 || (digits >= 4 && text.matches(['-', '/', '.', ' ']).count() >= 2)
}

fn unlike_date<'e>(expr: &'e Expr, slot: usize, value: &str) -> Option<&'e str> {
    let Expr::Apply(op, operands) = expr else { return None };
    if !matches!(op, Op::Compare(_) | Op::Between { .. }) || !operands.contains(&Expr::Field(slot)) {
        return operands.iter().find_map(|operand| unlike_date(operand, slot, value));
    }
    let mut texts = operands.iter().filter_map(|operand| operand.as_literal()?.as_str());
    texts.find(|text| text.contains('-') && !have_one_shape(text, value) && calendar::parse(text).is_some())
}

fn have_one_shape(a: &str, b: &str) -> bool {
    let mut pairs = a.bytes().zip(b.bytes()).take(COMPARED_BYTES);
    pairs.all(|(a, b)| a == b || (a.is_ascii_digit() && b.is_ascii_digit()))
}
