//! Counters that operators keep and anyone can read.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::lock;

/// A number that one worker's instance of one operator keeps. Adding to it is cheap, but not free:
/// on a hot path, add once per batch.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Adds `amount`.
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    /// Replaces the value, for a number that can also fall.
    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    /// The value.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// All counters of this process, by name.
#[derive(Default)]
pub(crate) struct Metrics {
    counters: Mutex<Vec<(String, Counter)>>,
}

impl Metrics {
    pub(crate) fn register(&self, name: &str) -> Counter {
        let counter = Counter::default();
        lock(&self.counters).push((name.to_owned(), counter.clone()));
        counter
    }

    pub(crate) fn total(&self, name: &str) -> u64 {
        lock(&self.counters).iter().filter(|(own, _)| own == name).map(|(_, counter)| counter.get()).sum()
    }
}
