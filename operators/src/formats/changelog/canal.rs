//! Canal's flat message.

use std::borrow::Cow;

use serde::Deserialize;

use super::envelope::{Commit, TableFilter, TableName};
use super::error::ChangelogError;
use super::json::{Object, is_number, unquoted};
use crate::Change;

const FORMAT: &str = "canal-json";

/// The kinds of message that change no row. `isDdl` alone does not tell, since some builds leave it false.
const STATEMENTS: &[&str] = &[
    "CREATE",
    "ALTER",
    "ERASE",
    "RENAME",
    "CINDEX",
    "DINDEX",
    "QUERY",
    "GTID",
    "XACOMMIT",
    "XAROLLBACK",
    "MHEARTBEAT",
    "DDL",
    "TIDB_WATERMARK",
];

const NUMERIC_TYPES: &[&str] = &[
    "tinyint",
    "smallint",
    "mediumint",
    "int",
    "integer",
    "bigint",
    "decimal",
    "numeric",
    "float",
    "double",
    "real",
    "year",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    #[serde(rename = "type")]
    kind: String,
    is_ddl: Option<bool>,
    database: Option<Cow<'a, str>>,
    table: Option<Cow<'a, str>>,
    /// When the database made the change; `ts` is when Canal saw it.
    es: Option<i64>,
    #[serde(borrow)]
    data: Option<Vec<Object<'a>>>,
    #[serde(borrow)]
    old: Option<Vec<Option<Object<'a>>>>,
    #[serde(borrow)]
    mysql_type: Option<Object<'a>>,
    pk_names: Option<Vec<String>>,
}

pub(super) fn read<'a>(message: &'a str, filter: &TableFilter) -> Result<Commit<'a>, ChangelogError> {
    let Message { kind, is_ddl, database, table, es, data, old, mysql_type, pk_names } =
        serde_json::from_str(message).map_err(|cause| ChangelogError::Malformed { format: FORMAT, cause })?;
    let table = TableName { database, table };
    let changes_no_row = STATEMENTS.contains(&kind.as_str()) || (is_ddl == Some(true) && kind != "TRUNCATE");
    if changes_no_row || !filter.admits(&table)? {
        return Ok(Commit::skipped(table));
    }

    let numeric = numeric_columns(mysql_type.unwrap_or_default());
    let rows = || {
        let rows = data.ok_or(ChangelogError::Missing { format: FORMAT, field: "data" })?;
        let lacked = pk_names.iter().flatten().find(|key| rows.iter().any(|row| row.get(key).is_none()));
        match lacked {
            Some(key) => Err(ChangelogError::MinimalImage(format!("the key column `{key}`"))),
            None => Ok(rows.into_iter().map(|row| with_numbers(row, &numeric))),
        }
    };
    let changes = match kind.as_str() {
        "INSERT" | "INIT" => rows()?.map(Change::Upsert).collect(),
        "DELETE" => rows()?.map(Change::Delete).collect(),
        "TRUNCATE" => vec![Change::Truncate],
        "UPDATE" => {
            let rows = rows()?;
            let old: Vec<_> = old
                .and_then(|old| old.into_iter().collect())
                .ok_or_else(|| ChangelogError::MinimalImage("`old`".to_owned()))?;
            if old.len() != rows.len() {
                return Err(ChangelogError::UnevenUpdate { rows: rows.len(), old: old.len() });
            }
            let update = |(after, old): (Object<'a>, _)| Change::Update {
                before: after.reverted(with_numbers(old, &numeric)),
                after,
            };
            rows.zip(old).map(update).collect()
        }
        _ => return Err(ChangelogError::UnknownKind { format: FORMAT, kind }),
    };
    // `INIT` is a row of an initial full load.
    Ok(Commit { table, time: es, is_snapshot: kind == "INIT", changes })
}

/// The columns whose type, such as `int(11) unsigned` or `DECIMAL(8,4)`, is a number.
fn numeric_columns(types: Object<'_>) -> Vec<Cow<'_, str>> {
    let is_numeric = |declared: &str| {
        let name = declared.trim_matches('"').split(['(', ' ']).next().unwrap_or_default();
        NUMERIC_TYPES.iter().any(|numeric| numeric.eq_ignore_ascii_case(name))
    };
    types.members.into_iter().filter(|(_, declared)| is_numeric(declared)).map(|(name, _)| name).collect()
}

/// Canal writes every value as a string. Numbers lose their quotes here, and keep their digits.
fn with_numbers<'a>(mut row: Object<'a>, numeric: &[Cow<str>]) -> Object<'a> {
    for (_, value) in row.members.iter_mut().filter(|(name, _)| numeric.contains(name)) {
        if let Some(number) = unquoted(value).filter(|text| is_number(text)) {
            *value = Cow::Owned(number.into_owned());
        }
    }
    row
}
