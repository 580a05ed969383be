//! The numbers and texts of an `IN` list, sorted so that a long list is searched quickly.

use super::{Number, Type, Value};

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Set {
    numbers: Box<[Number]>,
    texts: Box<[String]>,
    /// Those of `texts` that read as numbers, for when they meet one.
    numeric_texts: Box<[Number]>,
}

impl Set {
    pub(super) fn new(mut numbers: Vec<Number>, mut texts: Vec<String>) -> Self {
        let mut numeric_texts: Vec<_> = texts.iter().filter_map(|text| Number::parse(text)).collect();
        numbers.sort_unstable();
        texts.sort_unstable();
        numeric_texts.sort_unstable();
        Self { numbers: numbers.into(), texts: texts.into(), numeric_texts: numeric_texts.into() }
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = Value<'_>> {
        let numbers = self.numbers.iter().map(|&number| Value::Number(number));
        numbers.chain(self.texts.iter().map(|text| text.as_str().into()))
    }

    /// Whether `value` equals an item. If it equals none and cannot be compared to some, gives their type.
    pub(super) fn contains(&self, value: &Value<'_>) -> Result<bool, Type> {
        match (self.in_numbers(value).ok_or(Type::Number), self.in_texts(value).ok_or(Type::Text)) {
            (Ok(true), _) | (_, Ok(true)) => Ok(true),
            (in_numbers, in_texts) => in_numbers.and(in_texts),
        }
    }

    fn in_numbers(&self, value: &Value<'_>) -> Option<bool> {
        Some(!self.numbers.is_empty() && self.numbers.binary_search(&value.to_number()?).is_ok())
    }

    fn in_texts(&self, value: &Value<'_>) -> Option<bool> {
        match value {
            Value::Text(text) | Value::Cell(text) => {
                Some(self.texts.binary_search_by(|item| item.as_str().cmp(text)).is_ok())
            }
            Value::Number(number) => {
                let found = self.numeric_texts.binary_search(number).is_ok();
                (found || self.numeric_texts.len() == self.texts.len()).then_some(found)
            }
            _ => super::eval::any(
                self.texts.iter().map(|text| Some(value.compare(&text.as_str().into())?.is_eq())),
            ),
        }
    }
}
