//! Why a changelog message cannot be read.

/// The reason that a message is rejected with, or a wrong setting.
#[derive(Debug, thiserror::Error)]
pub(super) enum ChangelogError {
    #[error("not a {format} message: {cause}")]
    Malformed { format: &'static str, cause: serde_json::Error },
    #[error("not a {format} message: it has no `{field}`")]
    Missing { format: &'static str, field: &'static str },
    #[error("unknown kind of {format} message `{kind}`")]
    UnknownKind { format: &'static str, kind: String },
    #[error("the message names no {0}, so it cannot be filtered by one")]
    Unnamed(&'static str),
    #[error("invalid pattern for a database or table name: {0}")]
    Pattern(regex::Error),
    #[error("{table} was truncated, but rows have also come from {other}; filter the changelog by table")]
    SharedTruncate { table: String, other: String },
    #[error("the change lacks {0}, so its row is incomplete; set binlog_row_image=FULL on the MySQL server")]
    MinimalImage(String),
    #[error("`data` has {rows} rows, but `old` has {old}")]
    UnevenUpdate { rows: usize, old: usize },
    #[error(
        "the delete has neither a `before` row nor a key; on PostgreSQL, set REPLICA IDENTITY FULL on the table"
    )]
    BlindDelete,
    #[error("the update lacks the value of `{0}`; on PostgreSQL, set REPLICA IDENTITY FULL on the table")]
    Unavailable(String),
    #[error(
        "`{0}` is a base64 decimal of unknown scale; set decimal.handling.mode=string on the Debezium connector"
    )]
    UnknownScale(String),
    #[error("`{column}` does not hold a valid {kind}")]
    Value { column: String, kind: &'static str },
    #[error("the tombstone's key is not UTF-8 text")]
    BinaryKey,
}
