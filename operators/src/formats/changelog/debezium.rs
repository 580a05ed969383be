//! Debezium's envelope, bare or with its schema.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::envelope::{Commit, TableFilter, TableName};
use super::error::ChangelogError;
use super::json::Object;
use super::logical_types::{self, Schema};
use crate::Change;

const FORMAT: &str = "debezium-json";

/// What stands for a large PostgreSQL value that an update left unchanged.
const UNAVAILABLE: &str = r#""__debezium_unavailable_value""#;

/// A key or value as Kafka Connect writes it with `schemas.enable`.
#[derive(Deserialize)]
struct WithSchema<'a> {
    schema: Option<Schema>,
    #[serde(borrow)]
    payload: &'a RawValue,
}

#[derive(Deserialize)]
struct Payload<'a> {
    op: Option<String>,
    #[serde(borrow)]
    before: Option<Object<'a>>,
    #[serde(borrow)]
    after: Option<Object<'a>>,
    source: Option<Origin>,
    /// When Debezium handled the change.
    ts_ms: Option<i64>,
}

#[derive(Default, Deserialize)]
struct Origin {
    db: Option<String>,
    table: Option<String>,
    ts_ms: Option<i64>,
    /// A boolean in early releases, later a word.
    #[serde(default)]
    snapshot: serde_json::Value,
}

pub(super) fn read<'a>(
    key: Option<&'a [u8]>,
    message: &'a str,
    filter: &TableFilter,
    decimals: &[(String, i32)],
) -> Result<Commit<'a>, ChangelogError> {
    let (schema, payload) = without_schema(message)?;
    let Some(Payload { op, before, after, source, ts_ms }) = parse(payload)? else {
        return Ok(Commit::default());
    };
    let op = match op {
        // A logical decoding message, which changes no row.
        Some(op) if op == "m" => return Ok(Commit::default()),
        Some(op) => op,
        None if is_notice(&parse(payload)?) => return Ok(Commit::default()),
        None => return Err(ChangelogError::Missing { format: FORMAT, field: "op" }),
    };
    let source = source.unwrap_or_default();
    let (time, is_snapshot) = (source.ts_ms.filter(|&time| time != 0).or(ts_ms), is_snapshot(&op, &source));
    let table = TableName { database: source.db.map(Cow::Owned), table: source.table.map(Cow::Owned) };
    if !filter.admits(&table)? {
        return Ok(Commit::skipped(table));
    }

    let decode = |row: Option<Object<'a>>, field| {
        let schema = schema.as_ref().and_then(|schema| schema.field(field));
        row.map(|row| logical_types::decode_row(row, schema, decimals)).transpose()
    };
    let (before, after) = (decode(before, "before")?, decode(after, "after")?);
    let change = match (op.as_str(), before, after) {
        ("c" | "r", _, Some(row)) => Change::Upsert(row),
        ("u", None, Some(row)) => Change::Upsert(completed(row, &Object::default())?),
        ("u", Some(before), Some(after)) => Change::Update { after: completed(after, &before)?, before },
        ("c" | "r" | "u", _, None) => return Err(ChangelogError::Missing { format: FORMAT, field: "after" }),
        ("d", Some(row), _) => Change::Delete(row),
        ("d", None, _) => Change::Delete(key_columns(key, decimals)?),
        ("t", ..) => Change::Truncate,
        _ => return Err(ChangelogError::UnknownKind { format: FORMAT, kind: op }),
    };
    Ok(Commit { table, time, is_snapshot, changes: vec![change] })
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ChangelogError> {
    serde_json::from_str(json).map_err(|cause| ChangelogError::Malformed { format: FORMAT, cause })
}

fn without_schema(json: &str) -> Result<(Option<Schema>, &str), ChangelogError> {
    #[derive(Deserialize)]
    struct Probe {
        payload: Option<IgnoredAny>,
    }
    match parse::<Probe>(json)?.payload {
        Some(_) => parse::<WithSchema>(json).map(|wrapped| (wrapped.schema, wrapped.payload.get())),
        None => Ok((None, json)),
    }
}

/// Whether this is a schema change, a transaction's boundary, a heartbeat or a wrapped tombstone.
fn is_notice(message: &Object) -> bool {
    let has = |name| message.get(name).is_some();
    (has("ddl") && has("source"))
        || (has("status") && has("data_collections"))
        || (has("ts_ms") && message.members.len() == 1)
        || (has("schema") && has("payload"))
}

fn is_snapshot(op: &str, source: &Origin) -> bool {
    let snapshot = match &source.snapshot {
        // This one runs among the changes, and must not be dated before those that it follows.
        word if word == "incremental" => return false,
        serde_json::Value::String(word) => word != "false",
        flag => flag == true,
    };
    snapshot || op == "r" || source.ts_ms == Some(0)
}

/// Fills in the values that the update did not repeat.
fn completed<'a>(mut after: Object<'a>, before: &Object<'a>) -> Result<Object<'a>, ChangelogError> {
    for (name, value) in after.members.iter_mut().filter(|(_, value)| value == UNAVAILABLE) {
        let known = before.get(name).filter(|old| *old != UNAVAILABLE && *old != "null");
        *value = known.ok_or_else(|| ChangelogError::Unavailable(name.to_string()))?.clone();
    }
    Ok(after)
}

/// A Kafka message's key holds the row's primary key.
fn key_columns<'a>(key: Option<&'a [u8]>, decimals: &[(String, i32)]) -> Result<Object<'a>, ChangelogError> {
    let key = key.and_then(|key| str::from_utf8(key).ok()).ok_or(ChangelogError::BlindDelete)?;
    let (schema, columns) = without_schema(key).map_err(|_| ChangelogError::BlindDelete)?;
    let columns = parse(columns).map_err(|_| ChangelogError::BlindDelete)?;
    logical_types::decode_row(columns, schema.as_ref(), decimals)
}
