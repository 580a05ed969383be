//! Sends an event to the groups that it counts in.

use std::mem;

use flott_operators::formats::{Field, Row};
use flott_operators::{Collector, OutputTag};
use flott_runtime::{Key, KeyEncoder, Result};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::passed::{Combinations, Passed};
use super::{Mark, Velocity};
use crate::fields::{Selector, append_key};

/// The matcher's side output.
pub(crate) const SIGHTINGS: OutputTag<Sighting> = OutputTag::new("sightings");

/// Padded to this length, most keys fit into a [`Key`] itself. A key never ends in a zero.
const SHORT_KEY: usize = 12;

/// An event that passed the predicates of some rules with one `group_by`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub(super) event: Row,
    pub(super) grouping: u32,
    pub(super) group: Key,
    pub(super) rules: Passed,
    /// Whether this is the event's first sighting, which speaks for all if it is late.
    pub(super) is_first: bool,
    /// Set if the event is to be written as unmatched unless a rule alerts. It tells the event from others at its
    /// offset.
    pub(super) ticket: Option<u32>,
}

/// Gathers the velocity rules that one event passes, and makes its sightings.
#[derive(Default)]
pub(crate) struct Sighter {
    /// The fields of each grouping.
    selectors: HashMap<u32, Vec<Selector>>,
    /// The rules that the current event passes, by grouping. The lists past `groupings` are kept for their memory.
    passed: Vec<(u32, Vec<u64>)>,
    groupings: usize,
    combinations: Combinations,
    key: Vec<u8>,
    encoder: KeyEncoder,
    tickets: u32,
}

impl Sighter {
    /// Notes that the current event passes a rule. The `rule` itself is asked for only if its grouping is new.
    #[inline]
    pub(crate) fn pass<'r>(&mut self, mark: Mark, rule: impl FnOnce() -> Option<&'r Velocity>) {
        let known = self.passed[..self.groupings].iter().position(|(grouping, _)| *grouping == mark.grouping);
        let position = known.unwrap_or_else(|| {
            let names = || rule().into_iter().flat_map(|rule| &rule.group_by);
            self.selectors
                .entry(mark.grouping)
                .or_insert_with(|| names().map(|name| Selector::new(name)).collect());
            self.begin_grouping(mark)
        });
        self.passed[position].1.push(mark.fingerprint);
    }

    fn begin_grouping(&mut self, mark: Mark) -> usize {
        self.groupings += 1;
        self.passed.resize_with(self.passed.len().max(self.groupings), Default::default);
        let (grouping, rules) = &mut self.passed[self.groupings - 1];
        *grouping = mark.grouping;
        rules.clear();
        self.groupings - 1
    }

    /// Emits the sightings of the current event, and says whether it has any.
    pub(crate) fn finish<T>(
        &mut self,
        event: &Row,
        wants_ticket: bool,
        out: &mut Collector<'_, T>,
    ) -> Result<bool> {
        self.tickets = self.tickets.wrapping_add(1);
        let (ticket, mut is_first) = (wants_ticket.then_some(self.tickets), true);
        for &(grouping, ref rules) in &self.passed[..mem::take(&mut self.groupings)] {
            self.key.clear();
            let mut fields = self.selectors.entry(grouping).or_default().iter_mut().map(|it| it.read(event));
            let is_in_a_group = fields.all(|field| {
                append_key(&field, &mut self.key);
                field != Field::Null
            });
            if is_in_a_group {
                let mut short = [0; SHORT_KEY];
                let group = match short.get_mut(..self.key.len()) {
                    Some(start) => {
                        start.copy_from_slice(&self.key);
                        self.encoder.key(&(grouping, short))?
                    }
                    None => self.encoder.key(&(grouping, &self.key))?,
                };
                let rules = self.combinations.of(rules);
                out.output(
                    SIGHTINGS,
                    Sighting { event: event.clone(), grouping, group, rules, is_first, ticket },
                );
                is_first = false;
            }
        }
        Ok(!is_first)
    }
}
