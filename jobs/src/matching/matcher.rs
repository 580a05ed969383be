//! Finds the rules that each event matches.

use std::sync::{Arc, Mutex, PoisonError};

use flott_operators::Collector;
use flott_operators::formats::Row;
use flott_runtime::{Context, Counter, Result};
use foldhash::HashSet;

use super::fields::RuleFields;
use super::{Match, Rule, RuleBook, Rules};
use crate::fields::Watcher;
use crate::index::{RuleFailure, Scratch};

/// How many failed conversions are spelt out for one event, since one bad value can fail thousands of rules.
const MAX_WARNINGS: usize = 10;

/// One worker's search for matches.
pub(crate) struct Matcher {
    fields: RuleFields,
    scratch: Scratch,
    found: Vec<u32>,
    /// Whether the book holds versions that are not in force for every event.
    aligned: bool,
    /// The rule ids and fields that some worker of this process has warned of.
    warned: Arc<Mutex<HashSet<(String, String)>>>,
    matches: Counter,
    failures: Counter,
}

impl Matcher {
    /// `is_strict` if a rule may stop the job by naming a column that a CSV file lacks.
    pub(crate) fn new(context: &Context, aligned: bool, is_strict: bool, watcher: Watcher) -> Self {
        Self {
            fields: RuleFields::new(is_strict, watcher),
            scratch: Scratch::default(),
            found: Vec::new(),
            aligned,
            warned: context.per_process(Mutex::default),
            matches: context.counter("numMatches"),
            failures: context.counter("numConversionFailures"),
        }
    }

    /// Emits the event's matches in the order of their rule ids, and says whether it had any.
    #[inline]
    pub(crate) fn find(
        &mut self,
        event: &Row,
        rules: &Rules<'_>,
        out: &mut Collector<'_, Match>,
    ) -> Result<bool> {
        let book = rules.index();
        let fields = self.fields.read(book, event)?;
        let is_current = |rule: &Arc<Rule>| rules.get(rule.id()).is_some_and(|own| Arc::ptr_eq(own, rule));
        let accept = |number| !self.aligned || book.rule(number).is_some_and(is_current);
        self.found.clear();
        book.index.matches(&mut self.scratch, &fields, accept, &mut self.found);
        if self.scratch.take_failed_events() > 0 {
            self.report_failures(book, event);
        }
        if self.found.is_empty() {
            return Ok(false);
        }
        self.found.sort_unstable_by_key(|&number| book.rule(number).map(|rule| rule.id()));
        for rule in self.found.iter().filter_map(|&number| book.rule(number)) {
            out.collect(Match { event: event.clone(), rule: rule.clone(), aggregates: None });
        }
        self.matches.add(self.found.len() as u64);
        Ok(true)
    }

    #[cold]
    fn report_failures(&mut self, book: &RuleBook, event: &Row) {
        self.failures.add(1);
        let mut new = 0;
        for RuleFailure { rule, field, value, wanted } in self.scratch.take_failures() {
            let Some(id) = book.rule(rule).map(|rule| rule.id()) else { continue };
            let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
            if warned.insert((id.to_owned(), field.clone())) {
                new += 1;
                if new <= MAX_WARNINGS {
                    let place = event.origin();
                    tracing::warn!(
                        "{place}: rule `{id}` needs {wanted} in `{field}`, so {value} counts as NULL"
                    );
                }
            }
        }
        if new > MAX_WARNINGS {
            tracing::warn!("{}: the same goes for {} more rules", event.origin(), new - MAX_WARNINGS);
        }
    }
}
