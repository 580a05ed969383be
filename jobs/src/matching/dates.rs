//! Notices a rule that compares a date in quotes with a field whose dates are written in another way.
//!
//! Both are text, so they compare letter by letter, and the answer is wrong without any conversion having failed.

use flott_operators::formats::{Field, Row};

use super::RuleBook;
use crate::expr::excerpt;
use crate::expr::tree::{Expr, Op};
use crate::fields::calendar;

/// The length of `2024-03-01 09:05:00`. Fractions and offsets do not upset the order much.
const COMPARED_BYTES: usize = 19;

/// A warning, if some rule compares `field` with a date that is not written as the one in `event` is.
pub(super) fn mismatch(book: &RuleBook, event: &Row, field: &str) -> Option<String> {
    let (Field::Text(value) | Field::Cell(value)) = event.get(field) else { return None };
    if !may_be_date(&value) {
        return None;
    }
    book.rules().find_map(|rule| {
        let slot = rule.predicate.fields().iter().position(|name| name == field)?;
        let date = unlike_date(rule.predicate.root(), slot, &value)?;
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
