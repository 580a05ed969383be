//! Reads from events the fields that the current rules need, and reports those that the events lack.

use flott_operators::formats::{Projected, Projection, Row};
use flott_runtime::{Error, Record, Result};
use foldhash::HashSet;

use super::RuleBook;
use crate::fields::{Watcher, nearest_hint};
use crate::velocity::Velocity;

pub(super) struct RuleFields {
    projection: Projection,
    /// The index's generation that the projection is for.
    generation: Option<u64>,
    /// The slots to check in the next event. They stay for CSV, where the next file may have another header.
    unchecked: Vec<usize>,
    /// The fields that need no further check.
    settled: HashSet<String>,
    /// The series of velocity rules whose other fields have been checked.
    settled_series: HashSet<u64>,
    /// Whether a column that a CSV header lacks stops the job. A live rule never does.
    is_strict: bool,
    watcher: Watcher,
}

impl RuleFields {
    pub(super) fn new(is_strict: bool, watcher: Watcher) -> Self {
        let (projection, settled, settled_series) = Default::default();
        Self {
            projection,
            generation: None,
            unchecked: Vec::new(),
            settled,
            settled_series,
            is_strict,
            watcher,
        }
    }

    /// The fields of one or more of the first `events`, by the slots of the book's index.
    pub(super) fn read_run<'r>(
        &mut self,
        book: &RuleBook,
        events: &'r [Record<Row>],
    ) -> Result<Vec<Projected<'_, 'r>>> {
        if self.generation != Some(book.index.generation()) {
            self.follow(book);
        }
        let events = events.iter().map(|event| &event.value);
        // A run is of one file, and so has one header.
        if let Some(first) = events.clone().next().filter(|_| !self.unchecked.is_empty()) {
            let fields = self.projection.read(first);
            if !first.is_csv() || !self.unchecked.iter().all(|&slot| fields.contains(slot)) {
                self.check(book, first)?;
            }
        }
        let run = self.projection.read_run(events.clone());
        events.take(run.len()).for_each(|event| self.watcher.see(event));
        Ok(run)
    }

    /// The fields of an event that has been in a run.
    pub(super) fn read<'r>(&mut self, event: &'r Row) -> Projected<'_, 'r> {
        self.projection.read(event)
    }

    /// Checks the fields that a velocity rule reads beyond its predicate, in the first event that passes that.
    #[inline]
    pub(super) fn check_velocity(&mut self, rule: &str, velocity: &Velocity, event: &Row) -> Result {
        if self.settled_series.contains(&velocity.series) {
            return Ok(());
        }
        self.settled_series.insert(velocity.series);
        let missing = velocity.missing_fields(|name| event.contains(name));
        missing.into_iter().try_for_each(|name| self.report(rule, name, event))
    }

    #[cold]
    fn follow(&mut self, book: &RuleBook) {
        let names = book.index.fields();
        self.projection = Projection::new(names);
        self.generation = Some(book.index.generation());
        self.unchecked = (0..names.len()).filter(|&slot| !self.settled.contains(&names[slot])).collect();
    }

    #[cold]
    fn check(&mut self, book: &RuleBook, event: &Row) -> Result {
        let mut absent = HashSet::default();
        self.unchecked.retain(|&slot| {
            let name = &book.index.fields()[slot];
            match event.contains(name) {
                true if event.is_csv() => return true,
                true => self.watcher.found(name),
                false => _ = absent.insert(name.as_str()),
            }
            self.settled.insert(name.clone());
            false
        });
        for rule in book.rules() {
            if absent.is_empty() {
                break;
            } else if !rule.predicate.fields().iter().any(|name| absent.contains(name.as_str())) {
                continue;
            }
            for name in rule.predicate.missing_fields(|name| event.contains(name)) {
                if absent.remove(name) {
                    self.report(rule.id(), name, event)?;
                }
            }
        }
        Ok(())
    }

    fn report(&mut self, rule: &str, name: &str, event: &Row) -> Result {
        if event.is_csv() && self.is_strict {
            let hint = nearest_hint(name, event.names());
            let cause = format!("rule `{rule}` names the column `{name}`, which the header lacks{hint}");
            return Err(Error::input(event.origin().source(), cause));
        }
        self.watcher.look_for(name, &format!("rule `{rule}`"));
        self.watcher.see(event);
        Ok(())
    }
}
