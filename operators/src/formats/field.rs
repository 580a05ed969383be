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
