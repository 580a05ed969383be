//! From one change to the edits that it stands for.

use flott_operators::formats::{Field, Row};
use flott_operators::{Change, Edit};
use flott_runtime::Time;

use super::{Flaw, Layout};
use crate::expr::Predicate;
use crate::fields::{TimeReader, column, read_flag};

/// How a table says that a row is deleted, and when it starts.
#[derive(Clone, Default)]
pub(crate) struct Conventions {
    /// Holds for a deleted row. Without it, the flag `is_deleted` tells.
    pub(crate) soft_delete: Option<Predicate>,
    /// The column with a version's start.
    pub(crate) time_column: Option<String>,
    /// How that column is written, if it is not in one of the usual ways.
    pub(crate) time_format: Option<TimeReader>,
    pub(crate) usual_times: TimeReader,
}

impl Conventions {
    pub(crate) const DELETED: &str = "is_deleted";

    /// The columns that these conventions name.
    pub(crate) fn columns(&self) -> Vec<String> {
        let deciding = self.soft_delete.iter().flat_map(|predicate| predicate.missing_fields(|_| false));
        deciding
            .filter(|name| !name.contains('.'))
            .map(str::to_owned)
            .chain(self.time_column.clone())
            .collect()
    }

    pub(crate) fn is_deleted(&self, row: &Row) -> Result<bool, Flaw> {
        let field = |name: &str| column(row, name).unwrap_or_default();
        let Some(predicate) = &self.soft_delete else {
            let flag = read_flag(&field(Self::DELETED));
            return Ok(
                flag.map_err(|cause| Flaw::Flag { column: Self::DELETED.into(), cause })? == Some(true)
            );
        };
        let fields: Vec<_> = predicate.fields().iter().map(|name| field(name)).collect();
        Ok(predicate.matches(&fields, &mut Vec::new()))
    }

    fn start(&self, row: &Row) -> Result<Option<Time>, Flaw> {
        let Some(name) = &self.time_column else { return Ok(None) };
        let Some(field) = column(row, name).filter(|field| *field != Field::Null) else { return Ok(None) };
        let time = match &self.time_format {
            // The format was perhaps given for the events, and the table comes from a database.
            Some(format) => format.read(&field).or_else(|error| self.usual_times.read(&field).or(Err(error))),
            None => self.usual_times.read(&field),
        };
        time.map(Some).map_err(|cause| Flaw::Time { column: name.clone(), cause })
    }
}

/// A row that cannot be used, with its key if that can be read.
pub(super) struct Invalid<K> {
    pub(super) key: Option<K>,
    pub(super) flaw: Flaw,
}

pub(super) struct Editor<L> {
    pub(super) layout: L,
    pub(super) conventions: Conventions,
}

impl<L: Layout> Editor<L> {
    /// Pushes the edits for `change`. An invalid new version leaves the last valid one in force.
    pub(super) fn edit(
        &self,
        change: &Change<Row>,
        out: &mut Vec<Edit<L::Key, L::Value>>,
    ) -> Result<(), Invalid<L::Key>> {
        let key_of = |row| self.layout.key(row).map_err(|flaw| Invalid { key: None, flaw });
        let old_start = |row| self.conventions.start(row).ok().flatten();
        match change {
            Change::Upsert(row) => return self.put(key_of(row)?, row, None, out),
            Change::Update { before, after } => {
                let (old_key, key) = (self.layout.key(before).ok(), key_of(after));
                let is_same_row = old_key.as_ref() == key.as_ref().ok();
                if let Some(key) = old_key.filter(|_| !is_same_row) {
                    out.push(Edit::Delete { key, from: old_start(before) });
                }
                return self.put(key?, after, old_start(before).filter(|_| is_same_row), out);
            }
            Change::Delete(row) => out.push(Edit::Delete { key: key_of(row)?, from: old_start(row) }),
            Change::Truncate => out.push(Edit::Truncate),
            Change::SnapshotBegin => out.push(Edit::SnapshotBegin),
            Change::SnapshotEnd => out.push(Edit::SnapshotEnd),
            _ => {}
        }
        Ok(())
    }

    fn put(
        &self,
        key: L::Key,
        row: &Row,
        old_start: Option<Time>,
        out: &mut Vec<Edit<L::Key, L::Value>>,
    ) -> Result<(), Invalid<L::Key>> {
        let version = self.conventions.is_deleted(row).and_then(|is_deleted| {
            let value = if is_deleted { None } else { self.layout.value(&key, row)? };
            Ok((value, self.conventions.start(row)?))
        });
        match version {
            Ok((row, from)) => {
                if let Some(from) = old_start.filter(|old| Some(*old) != from) {
                    out.push(Edit::Supersede { key: key.clone(), from });
                }
                out.push(Edit::Put { key, row, from });
                Ok(())
            }
            Err(flaw) => {
                out.push(Edit::Keep { key: key.clone() });
                Err(Invalid { key: Some(key), flaw })
            }
        }
    }
}
