//! Maxwell's message.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::envelope::{Commit, TableFilter, TableName};
use super::error::ChangelogError;
use super::json::Object;
use crate::Change;

const FORMAT: &str = "maxwell-json";

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(rename = "type")]
    kind: String,
    database: Option<Cow<'a, str>>,
    table: Option<Cow<'a, str>>,
    /// The commit's time in seconds.
    ts: Option<i64>,
    #[serde(borrow)]
    data: Option<Object<'a>>,
    /// The changed columns' earlier values, or for DDL a table's definition.
    #[serde(borrow)]
    old: Option<&'a RawValue>,
}

pub(super) fn read<'a>(message: &'a str, filter: &TableFilter) -> Result<Commit<'a>, ChangelogError> {
    let malformed = |cause| ChangelogError::Malformed { format: FORMAT, cause };
    let Message { kind, database, table, ts, data, old } =
        serde_json::from_str(message).map_err(malformed)?;
    let table = TableName { database, table };
    let changes_no_row = kind.starts_with("table-")
        || kind.starts_with("database-")
        || matches!(kind.as_str(), "bootstrap-start" | "bootstrap-complete" | "heartbeat");
    if changes_no_row || !filter.admits(&table)? {
        return Ok(Commit::skipped(table));
    }

    let row = data.ok_or(ChangelogError::Missing { format: FORMAT, field: "data" });
    let change = match (kind.as_str(), old) {
        ("insert" | "bootstrap-insert", _) | ("update", None) => Change::Upsert(row?),
        ("update", Some(old)) => {
            let after = row?;
            Change::Update {
                before: after.reverted(serde_json::from_str(old.get()).map_err(malformed)?),
                after,
            }
        }
        ("delete", _) => Change::Delete(row?),
        _ => return Err(ChangelogError::UnknownKind { format: FORMAT, kind }),
    };
    let time = ts.map(|seconds| seconds.saturating_mul(1000));
    Ok(Commit { table, time, is_snapshot: kind == "bootstrap-insert", changes: vec![change] })
}
