//! A rule's aggregates, as they slide along a group's log.

use flott_runtime::Time;
use smallvec::SmallVec;

use super::accumulator::{Accumulator, Datum};
use super::group::Entry;
use crate::expr::{AggregateKind, Number};

/// A series' aggregates over the entries `start..end` of a log.
#[derive(Clone)]
pub(super) struct Window {
    series: u32,
    start: usize,
    end: usize,
    /// Each with the number of its argument, unless it counts every event.
    aggregates: SmallVec<[(Option<u32>, Accumulator); 2]>,
}

impl Window {
    pub(super) fn new(
        series: u32,
        aggregates: impl IntoIterator<Item = (Option<u32>, AggregateKind)>,
    ) -> Self {
        let aggregates = aggregates.into_iter().map(|(argument, kind)| (argument, Accumulator::new(kind)));
        Self { series, start: 0, end: 0, aggregates: aggregates.collect() }
    }

    pub(super) fn series(&self) -> u32 {
        self.series
    }

    #[inline]
    pub(super) fn aggregate(&self, position: usize) -> Option<Number> {
        self.aggregates[position].1.result()
    }

    pub(super) fn clear(&mut self) {
        (self.start, self.end) = (0, 0);
        self.aggregates.iter_mut().for_each(|(_, accumulator)| accumulator.clear());
    }

    #[inline]
    pub(super) fn drop_before(&mut self, from: Time, log: &[Entry]) {
        while self.start < self.end && log[self.start].time < from {
            self.apply(&log[self.start], Accumulator::remove);
            self.start += 1;
        }
        if self.start == self.end && log.get(self.start).is_some_and(|entry| entry.time < from) {
            self.start = log.partition_point(|entry| entry.time < from);
            self.end = self.start;
        }
    }

    /// Follows a log that has lost its first `count` entries, which are not in the window. Says whether any are.
    pub(super) fn shift(&mut self, count: usize) -> bool {
        (self.start, self.end) = (self.start - count, self.end - count);
        self.start < self.end
    }

    #[inline]
    pub(super) fn extend(&mut self, log: &[Entry]) {
        while let Some(entry) = log.get(self.end) {
            self.apply(entry, Accumulator::add);
            self.end += 1;
        }
    }

    #[inline]
    fn apply(&mut self, entry: &Entry, change: impl Fn(&mut Accumulator, &Datum)) {
        if !entry.series.contains(self.series) {
            return;
        }
        for (argument, accumulator) in &mut self.aggregates {
            match argument {
                None => change(accumulator, &Datum::Digest([0; 2])),
                Some(wanted) => {
                    if let Some(datum) = entry.value(*wanted) {
                        change(accumulator, datum);
                    }
                }
            }
        }
    }
}
