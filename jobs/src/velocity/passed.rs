//! The velocity rules that an event has passed.
//!
//! Events tend to pass the same few combinations of rules, so their sightings share one list of each.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// A cache of combinations is emptied when together they [weigh](Passed::weight) this much.
pub(super) const MAX_WEIGHT: usize = 1 << 16;

/// Some rules' [fingerprints](super::Velocity::fingerprint), in no order.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Arc<[u64]>", into = "Arc<[u64]>")]
pub(super) struct Passed {
    /// Identifies the combination.
    pub(super) sum: u64,
    pub(super) fingerprints: Arc<[u64]>,
}

impl Passed {
    /// About what it takes to remember something of these rules together, counted in rules.
    pub(super) fn weight(&self) -> usize {
        self.fingerprints.len() + 8
    }
}

impl From<Arc<[u64]>> for Passed {
    fn from(fingerprints: Arc<[u64]>) -> Self {
        Self { sum: sum(&fingerprints), fingerprints }
    }
}

impl From<Passed> for Arc<[u64]> {
    fn from(passed: Passed) -> Self {
        passed.fingerprints
    }
}

/// The combinations that have been met lately.
#[derive(Default)]
pub(super) struct Combinations {
    by_sum: HashMap<u64, Passed>,
    weight: usize,
}

impl Combinations {
    #[inline]
    pub(super) fn of(&mut self, fingerprints: &[u64]) -> Passed {
        if self.weight > MAX_WEIGHT {
            *self = Self::default();
        }
        let known = self.by_sum.entry(sum(fingerprints)).or_insert_with(|| {
            let passed = Passed::from(Arc::from(fingerprints));
            self.weight += passed.weight();
            passed
        });
        known.clone()
    }
}

#[inline]
fn sum(fingerprints: &[u64]) -> u64 {
    fingerprints.iter().fold(0, |sum, fingerprint| sum.wrapping_add(*fingerprint))
}
