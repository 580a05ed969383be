//! What the three envelopes have in common, and which tables' changes are wanted.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use regex::Regex;

use super::error::ChangelogError;
use super::json::Object;
use super::sightings::Sightings;
use super::{canal, debezium, maxwell, upsert};
use crate::Change;

/// The time of an initial snapshot's rows, which were there before the changelog began.
const BEGINNING_OF_TIME: i64 = i64::MIN;

/// How a message wraps its changes.
#[derive(Clone, Debug)]
pub(super) enum Envelope {
    Debezium,
    Canal,
    Maxwell,
    /// No wrapping: the message is the row, and its key is this column.
    Upsert(String),
}

/// What one message says.
#[derive(Debug, Default)]
pub(super) struct Commit<'a> {
    pub(super) table: TableName<'a>,
    /// When the database committed the changes, in epoch milliseconds, if the message tells.
    pub(super) time: Option<i64>,
    /// Whether the rows were read from the table, at `time`, and not written to it.
    pub(super) is_snapshot: bool,
    pub(super) changes: Vec<Change<Object<'a>>>,
}

impl<'a> Commit<'a> {
    /// A message about `table` that changes no wanted row.
    pub(super) fn skipped(table: TableName<'a>) -> Self {
        Self { table, ..Self::default() }
    }
}

/// Where a message's changes were made, as far as it tells.
#[derive(Debug, Default)]
pub(super) struct TableName<'a> {
    pub(super) database: Option<Cow<'a, str>>,
    pub(super) table: Option<Cow<'a, str>>,
}

impl TableName<'_> {
    pub(super) fn qualified(&self) -> Option<String> {
        let table = self.table.as_ref()?;
        Some(
            self.database
                .as_ref()
                .map_or_else(|| table.to_string(), |database| format!("{database}.{table}")),
        )
    }
}

/// Patterns that the names of a wanted table match as a whole.
#[derive(Clone, Debug, Default)]
pub(super) struct TableFilter {
    pub(super) database: Option<Regex>,
    pub(super) table: Option<Regex>,
}

impl TableFilter {
    pub(super) fn pattern(pattern: &str) -> Result<Regex, ChangelogError> {
        // The bare pattern goes first, so that `a)|(b` is an error and messages show what was typed.
        Regex::new(pattern)
            .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
            .map_err(ChangelogError::Pattern)
    }

    pub(super) fn admits(&self, name: &TableName) -> Result<bool, ChangelogError> {
        let admits = |pattern: &Option<Regex>, name: &Option<Cow<str>>, part| match (pattern, name) {
            (None, _) => Ok(true),
            (Some(pattern), Some(name)) => Ok(pattern.is_match(name)),
            (Some(_), None) => Err(ChangelogError::Unnamed(part)),
        };
        Ok(admits(&self.database, &name.database, "database")? && admits(&self.table, &name.table, "table")?)
    }
}

/// Takes the changes out of messages, with the rows as JSON text.
#[derive(Clone, Debug)]
pub(super) struct Unwrapper {
    envelope: Envelope,
    pub(super) filter: TableFilter,
    /// The scales of Debezium's base64 decimals, for messages without a schema.
    pub(super) decimals: Vec<(String, i32)>,
    /// The tables that rows have come from.
    pub(super) tables: BTreeSet<String>,
    /// The time of each table's latest dated change.
    pub(super) latest: BTreeMap<Option<String>, i64>,
    /// Shared by all partitions, since the wanted table may be in only one.
    pub(super) sightings: Arc<Mutex<Sightings>>,
}

impl Unwrapper {
    pub(super) fn new(envelope: Envelope) -> Self {
        Self {
            envelope,
            filter: TableFilter::default(),
            decimals: Vec::new(),
            tables: BTreeSet::new(),
            latest: BTreeMap::new(),
            sightings: Arc::default(),
        }
    }

    /// The changes in the message `value`, where `None` is a tombstone.
    pub(super) fn open<'a>(
        &mut self,
        key: Option<&'a [u8]>,
        value: Option<&'a str>,
    ) -> Result<Commit<'a>, ChangelogError> {
        let mut commit = match (&self.envelope, value) {
            (Envelope::Upsert(column), value) => upsert::read(key, value, column)?,
            // The delete itself came in the message before.
            (_, None) => Commit::default(),
            (Envelope::Debezium, Some(value)) => debezium::read(key, value, &self.filter, &self.decimals)?,
            (Envelope::Canal, Some(value)) => canal::read(value, &self.filter)?,
            (Envelope::Maxwell, Some(value)) => maxwell::read(value, &self.filter)?,
        };
        self.keep_tables_apart(&commit)?;
        self.date_snapshot(&mut commit);
        self.sightings().note(&commit);
        Ok(commit)
    }

    /// Warns of a setting that nothing has fitted so far. `source` names the file or partition.
    pub(super) fn warn_of_idle_settings(&self, source: &str) {
        // Rows may also have passed the filter before a restore.
        let is_filtered =
            (self.filter.database.is_some() || self.filter.table.is_some()) && self.tables.is_empty();
        if let Some(warning) = self.sightings().warning(is_filtered, &self.decimals) {
            tracing::warn!("{source}: {warning}");
        }
    }

    fn sightings(&self) -> MutexGuard<'_, Sightings> {
        self.sightings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A snapshot that follows changes to its table must not be dated before them.
    fn date_snapshot(&mut self, commit: &mut Commit) {
        if commit.is_snapshot {
            let latest = self.latest.get(&commit.table.qualified());
            commit.time = latest.map_or(Some(BEGINNING_OF_TIME), |&latest| commit.time.max(Some(latest)));
        } else if let Some(time) = commit.time.filter(|_| !commit.changes.is_empty()) {
            let latest = self.latest.entry(commit.table.qualified()).or_insert(time);
            *latest = time.max(*latest);
        }
    }

    /// Tables that share a stream become one table here, which is right only for shards.
    fn keep_tables_apart(&mut self, commit: &Commit) -> Result<(), ChangelogError> {
        let (Some(name), Some(change)) = (commit.table.qualified(), commit.changes.first()) else {
            return Ok(());
        };
        let other = self.tables.iter().find(|known| **known != name);
        match (change, other) {
            (Change::Truncate, Some(other)) => {
                return Err(ChangelogError::SharedTruncate { table: name, other: other.clone() });
            }
            (Change::Truncate, None) => return Ok(()),
            (_, Some(other)) if self.tables.len() == 1 && self.filter.table.is_none() => tracing::warn!(
                "the changelog mixes the rows of {other} and {name}; unless these are shards of one table, \
                 filter it by table"
            ),
            _ => {}
        }
        self.tables.insert(name);
        Ok(())
    }
}
