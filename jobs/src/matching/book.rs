//! The index over a table of rules.

use std::sync::Arc;

use flott_operators::TableIndex;
use foldhash::HashMap;

use super::Rule;
use crate::index::RuleIndex;

/// Every rule version that the table holds, each under a number by which the [`RuleIndex`] knows it.
#[derive(Default)]
pub(crate) struct RuleBook {
    pub(super) index: RuleIndex,
    by_number: Vec<Option<Arc<Rule>>>,
    free_numbers: Vec<u32>,
    /// By a version's address: its number, and how often the table holds it.
    numbers: HashMap<usize, (u32, u32)>,
}

impl RuleBook {
    /// The version that the index knows as `number`.
    #[inline]
    pub(super) fn rule(&self, number: u32) -> Option<&Arc<Rule>> {
        self.by_number.get(number as usize)?.as_ref()
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.by_number.iter().flatten()
    }
}

impl TableIndex<String, Arc<Rule>> for RuleBook {
    fn insert(&mut self, _: &String, rule: &Arc<Rule>) {
        let (_, holders) = self.numbers.entry(Arc::as_ptr(rule).addr()).or_insert_with(|| {
            let number = self.free_numbers.pop().unwrap_or_else(|| {
                self.by_number.push(None);
                self.by_number.len() as u32 - 1
            });
            self.by_number[number as usize] = Some(rule.clone());
            self.index.insert(number, &rule.predicate);
            (number, 0)
        });
        *holders += 1;
    }

    fn remove(&mut self, _: &String, rule: &Arc<Rule>) {
        let address = Arc::as_ptr(rule).addr();
        let Some((number, holders)) = self.numbers.get_mut(&address) else { return };
        *holders -= 1;
        if *holders == 0 {
            self.index.remove(*number);
            self.by_number[*number as usize] = None;
            self.free_numbers.push(*number);
            self.numbers.remove(&address);
        }
    }
}
