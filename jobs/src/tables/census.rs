//! Notices a column that a table should have and lacks, or may have under another name.

use flott_operators::formats::Row;

use crate::fields::{column, is_spelling_of, nearest_hint};

/// A column that a table need not have, and whose absence therefore changes its meaning without any error.
pub(crate) struct OptionalColumn {
    pub(crate) name: String,
    /// What other tables call a column with this purpose.
    pub(crate) synonyms: &'static [&'static str],
    /// The option that gives another column its meaning.
    pub(crate) option: String,
}

/// The columns that the rows of one load or snapshot have had.
pub(super) struct Census {
    /// The named columns that no row has had yet.
    unseen: Vec<String>,
    optional: Vec<(OptionalColumn, Presence)>,
    /// The first row.
    sample: Option<Row>,
}

#[derive(Default)]
struct Presence {
    earlier: bool,
    now: bool,
}

impl Census {
    pub(super) fn new(named: Vec<String>, optional: impl Iterator<Item = OptionalColumn>) -> Self {
        let optional = optional.map(|column| (column, Presence::default())).collect();
        Self { unseen: named, optional, sample: None }
    }

    pub(super) fn has_had_rows(&self) -> bool {
        self.sample.is_some()
    }

    pub(super) fn see(&mut self, row: &Row) {
        self.unseen.retain(|name| column(row, name).is_none());
        for (optional, presence) in &mut self.optional {
            presence.now = presence.now || column(row, &optional.name).is_some();
        }
        self.sample.get_or_insert_with(|| row.detach());
    }

    /// Starts the count for a snapshot, which replaces all rows.
    pub(super) fn begin_snapshot(&mut self) {
        if self.sample.take().is_some() {
            self.optional.iter_mut().for_each(|(_, it)| *it = Presence { earlier: it.now, now: false });
        }
    }

    /// Warns of the optional columns that the table had before this snapshot, and has no more.
    pub(super) fn end_snapshot(&self) {
        let Some(row) = &self.sample else { return };
        for (OptionalColumn { name, option, .. }, _) in self.absent().filter(|(_, it)| it.earlier) {
            tracing::warn!(
                "{}: the column `{name}` is gone, and the rows now count as if it were empty. If it was renamed, \
                 rename it back or give {option}",
                row.origin().source()
            );
        }
    }

    /// Warns of what the loaded table lacks.
    pub(super) fn end_load(&mut self) {
        let Some(row) = &self.sample else { return };
        let origin = row.origin();
        for name in std::mem::take(&mut self.unseen) {
            let hint = nearest_hint(&name, row.names());
            tracing::warn!("{}: no row has the column `{name}`{hint}", origin.source());
        }
        for (OptionalColumn { name, synonyms, option }, _) in self.absent() {
            let is_synonym = |own: &&str| synonyms.iter().any(|synonym| is_spelling_of(own, synonym));
            if let Some(own) = row.names().find(is_synonym) {
                tracing::warn!(
                    "{}: the column `{own}` has no effect. If it serves as `{name}`, give {option}",
                    origin.source()
                );
            }
        }
    }

    fn absent(&self) -> impl Iterator<Item = &(OptionalColumn, Presence)> {
        self.optional.iter().filter(|(_, presence)| !presence.now)
    }
}
