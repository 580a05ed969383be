//! A compacted topic's plain rows and tombstones.

use std::borrow::Cow;

use super::envelope::Commit;
use super::error::ChangelogError;
use super::json::{Object, is_number, quoted, unquoted};
use crate::Change;

/// A value is a row. A tombstone deletes the row whose `column` holds the message's key.
pub(super) fn read<'a>(
    key: Option<&'a [u8]>,
    value: Option<&'a str>,
    column: &str,
) -> Result<Commit<'a>, ChangelogError> {
    let change = match (value, key) {
        (Some(row), _) => Change::Upsert(
            serde_json::from_str(row).map_err(|cause| ChangelogError::Malformed { format: "json", cause })?,
        ),
        (None, Some(key)) => {
            Change::Delete(key_columns(str::from_utf8(key).map_err(|_| ChangelogError::BinaryKey)?, column))
        }
        (None, None) => return Ok(Commit::default()),
    };
    Ok(Commit { changes: vec![change], ..Commit::default() })
}

/// A key is a JSON object of the key columns, or else the one column's value, as JSON or as bare text.
fn key_columns<'a>(key: &'a str, column: &str) -> Object<'a> {
    serde_json::from_str(key).unwrap_or_else(|_| {
        let is_json = is_number(key) || unquoted(key).is_some();
        let value = if is_json { Cow::Borrowed(key) } else { Cow::Owned(quoted(key)) };
        Object { members: vec![(Cow::Owned(column.to_owned()), value)] }
    })
}
