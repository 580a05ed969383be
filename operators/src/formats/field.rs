//! One field of a record that has no declared schema.

use std::borrow::Cow;

/// A field's value as the input gave it, borrowed from its record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Field<'a> {
    /// A missing field, a JSON null or an empty CSV cell.
    #[default]
    Null,
    /// A JSON boolean.
    Bool(bool),
    /// A JSON number as it was written, so that no digit is lost.
    Number(&'a str),
    /// A JSON string with its escapes resolved.
    Text(Cow<'a, str>),
    /// A CSV cell without its quotes. Nothing says whether it is text or a number.
    Cell(Cow<'a, str>),
    /// A JSON array or object, as valid JSON text.
    Json(&'a str),
}

impl<'a> Field<'a> {
    /// The member of a JSON object that has this name, if this is one and has it. Of two, the last counts.
    ///
    /// ```
    /// use flott_operators::formats::Field;
    ///
    /// let address = Field::Json(r#"{"city":"Oslo","zip":150}"#);
    /// assert_eq!((address.member("zip"), address.member("street")), (Some(Field::Number("150")), None));
    /// ```
    #[inline]
    pub fn member(&self, name: &str) -> Option<Self> {
        let Self::Json(object) = self else { return None };
        super::json::member::find(object, name)
    }
}

/// A whole number without the all-zero fraction that spreadsheets and decimal columns give it, and any other text as
/// it is. Keys compare in this form, so that `17850.0` and `17850` are one key.
#[inline]
pub fn without_zero_fraction(text: &str) -> &str {
    let is_integer = |whole: &&str| {
        let digits = whole.strip_prefix('-').unwrap_or(whole);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    let whole = text.strip_suffix('0').and_then(|rest| rest.trim_end_matches('0').strip_suffix('.'));
    whole.filter(is_integer).unwrap_or(text)
}
