//! Join and group keys.
//!
//! Keys decide where state is kept, so their form must never change.

use std::borrow::Cow;

use flott_operators::formats::{Field, without_zero_fraction};

use crate::expr::Number;

// Neither byte occurs in UTF-8.
const NULL: u8 = 0xFE;
const END_OF_TEXT: u8 = 0xFF;

/// The text by which a field joins and groups, or `None` for NULL.
///
/// A number is written in its plain form, and an all-zero fraction is dropped from numbers and text alike:
/// `17850`, `"17850"` and `"17850.0"` are one key, while `"007"` and `7` are two.
#[inline(always)]
pub(crate) fn key<'a>(field: &'a Field<'_>) -> Option<Cow<'a, str>> {
    Some(match field {
        Field::Null => return None,
        Field::Bool(flag) => if *flag { "true" } else { "false" }.into(),
        Field::Number(digits) if is_all_digits(digits) => Cow::Borrowed(digits),
        Field::Number(digits) => plain_number(digits),
        Field::Text(text) | Field::Cell(text) => without_zero_fraction(text).into(),
        Field::Json(json) => Cow::Borrowed(json),
    })
}

/// Looks at four bytes at a time, since a loop over a short id's would be mispredicted wherever lengths differ.
#[inline(always)]
pub(super) fn is_all_digits(text: &str) -> bool {
    let are_digits = |bytes: &[u8; 4]| {
        let values = u32::from_le_bytes(*bytes) ^ 0x3030_3030;
        (values.wrapping_add(0x7676_7676) | values) & 0x8080_8080 == 0
    };
    match text.as_bytes().last_chunk() {
        Some(last) => are_digits(last) && text.as_bytes().as_chunks().0.iter().all(are_digits),
        None => text.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

/// Appends a field's key to a key of several fields. No two lists of keys give the same bytes, and NULL is
/// unlike any text.
pub(crate) fn append_key(field: &Field<'_>, buffer: &mut Vec<u8>) {
    match key(field) {
        Some(text) => {
            buffer.extend_from_slice(text.as_bytes());
            buffer.push(END_OF_TEXT);
        }
        None => buffer.push(NULL),
    }
}

/// A key of several fields, for a message.
pub(crate) fn show_key(key: &[u8]) -> String {
    let parts = key.strip_suffix(&[END_OF_TEXT]).unwrap_or(key).split(|&byte| byte == END_OF_TEXT);
    parts.map(String::from_utf8_lossy).collect::<Vec<_>>().join(", ")
}

/// A JSON number without an exponent, a zero fraction or the sign of zero. Any other fraction stays as it is
/// written, so that the number joins with its own text.
fn plain_number(digits: &str) -> Cow<'_, str> {
    if digits.contains(['e', 'E']) {
        return Number::parse(digits).map_or(digits.into(), |number| number.normalize().to_string().into());
    }
    match without_zero_fraction(digits) {
        "-0" => "0".into(),
        plain => plain.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_their_text_are_one_key() {
        for (field, expected) in [
            (Field::Number("17850"), "17850"),
            (Field::Number("17850.00"), "17850"),
            (Field::Number("1.785e4"), "17850"),
            (Field::Cell("17850.0".into()), "17850"),
            (Field::Text("-3.0".into()), "-3"),
            (Field::Number("-0.0"), "0"),
            (Field::Number("2.50"), "2.50"),
            (Field::Number("1234.0"), "1234"),
            (Field::Number("12345e01"), "123450"),
            (Field::Cell("2.50".into()), "2.50"),
            (Field::Number("123456789012345678901234567890123"), "123456789012345678901234567890123"),
            (Field::Text("007".into()), "007"),
            (Field::Text("1e3".into()), "1e3"),
            (Field::Text("10.0.0.0".into()), "10.0.0.0"),
            (Field::Text("v1.0".into()), "v1.0"),
            (Field::Text("100".into()), "100"),
            (Field::Bool(true), "true"),
        ] {
            assert_eq!(key(&field).as_deref(), Some(expected), "{field:?}");
        }
    }

    #[test]
    fn keys_of_several_fields_keep_them_apart() {
        let pairs = [
            (Some("ab"), Some("")),
            (Some("a"), Some("b")),
            (Some("ab"), None),
            (None, Some("ab")),
            (Some(""), Some("ab")),
        ];
        let keys = pairs.map(|(first, second)| {
            let mut buffer = Vec::new();
            for text in [first, second] {
                append_key(&text.map_or(Field::Null, |text| Field::Text(text.into())), &mut buffer);
            }
            buffer
        });
        assert_eq!(std::collections::HashSet::from(keys).len(), pairs.len());
    }
}
