//! Finds one member of an object that lies inside a record.

use std::borrow::Cow;

use super::values::{self, peek, space};
use crate::formats::Field;

/// The member `name` of `object`, or `None` if it has none or is no valid object.
pub(in crate::formats) fn find<'a>(object: &'a str, name: &str) -> Option<Field<'a>> {
    let bytes = object.as_bytes();
    let after = |byte: u8, at: usize| {
        let at = space(bytes, at, &mut 0);
        (peek(bytes, at) == byte).then_some(at + 1)
    };
    let (mut at, mut found) = (after(b'{', 0)?, None);
    loop {
        let key = after(b'"', at)?;
        let (key_end, is_escaped) = values::string(bytes, key).ok()?;
        let start = space(bytes, after(b':', key_end)?, &mut 0);
        let end = values::any(bytes, start, 1, &mut 0).ok()?;
        let is_wanted = match is_escaped {
            true => unquote(&object[key - 1..key_end])? == name,
            false => bytes[key..key_end - 1] == *name.as_bytes(),
        };
        if is_wanted {
            found = Some(start..end);
        }
        match after(b',', end) {
            Some(next) => at = next,
            None => return after(b'}', end).and(field(&object[found?])),
        }
    }
}

#[inline]
fn field(written: &str) -> Option<Field<'_>> {
    Some(match written.as_bytes().first()? {
        b'"' => Field::Text(unquote(written)?),
        b'{' | b'[' => Field::Json(written),
        b't' => Field::Bool(true),
        b'f' => Field::Bool(false),
        b'n' => Field::Null,
        _ => Field::Number(written),
    })
}

#[inline]
fn unquote(quoted: &str) -> Option<Cow<'_, str>> {
    match quoted.bytes().any(|byte| byte == b'\\') {
        true => serde_json::from_str(quoted).ok().map(Cow::Owned),
        false => Some(quoted[1..quoted.len() - 1].into()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::formats::{Origin, Row};

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_member_is_what_a_row_of_the_object_has(
            object in r#"\{( ?"(a|b|\\u0061|é)" ?: ?(-?1\.5|true|null|"é?(\\n)?"|\[1?\]|\{"a":2\}|0?7?) ?,?){0,4}\}"#,
        ) {
            let row = Row::from_json(&object, Origin::new("test", 1)).ok().filter(|row| row.contains("a"));
            prop_assert_eq!(find(&object, "a"), row.as_ref().map(|row| row.get("a")));
        }
    }
}
