//! Puts records from many partitions into one order that does not depend on timing.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::marker::PhantomData;
use std::{iter, vec};

use flott_runtime::time::END_OF_TIME;
use flott_runtime::{Record, Result, Stamp, Time};

/// Says where a record stands: at which time, and where among the records of that time.
pub(crate) trait Order {
    fn place(stamp: &Stamp) -> (Time, u64, u64);
}

/// The [order of event time](Stamp::merge_order).
pub(crate) struct ByTime;

impl Order for ByTime {
    #[inline]
    fn place(stamp: &Stamp) -> (Time, u64, u64) {
        stamp.merge_order()
    }
}

/// The order of the watermarks that records carry, in which each partition's records stay as they were read.
pub(crate) struct ByWatermark;

impl Order for ByWatermark {
    #[inline]
    fn place(stamp: &Stamp) -> (Time, u64, u64) {
        (stamp.watermark.saturating_add(1), stamp.partition, stamp.offset)
    }
}

/// Holds records, and gives them back in the order `O`.
///
/// Each batch is sorted once and becomes a run, and a heap merges the runs. Input is mostly in order already,
/// so a record costs little more than a comparison, however many are waiting.
pub(crate) struct MergeBuffer<T, O = ByTime> {
    runs: BinaryHeap<Run<T, O>>,
    next_run: u64,
    len: usize,
}

/// Never empty.
struct Run<T, O> {
    records: vec::IntoIter<Record<T>>,
    /// Of equal records, such as one record's results, that which came first leaves first.
    number: u64,
    order: PhantomData<O>,
}

impl<T, O: Order> Default for MergeBuffer<T, O> {
    fn default() -> Self {
        Self { runs: BinaryHeap::new(), next_run: 0, len: 0 }
    }
}

impl<T, O: Order> MergeBuffer<T, O> {
    pub(crate) fn push(&mut self, mut batch: Vec<Record<T>>) {
        if !batch.is_empty() {
            batch.sort_by_key(|record| O::place(&record.stamp));
            self.len += batch.len();
            self.next_run += 1;
            self.runs.push(Run { records: batch.into_iter(), number: self.next_run, order: PhantomData });
        }
    }

    /// The time at which the first record stands.
    #[inline]
    pub(crate) fn next_time(&self) -> Option<Time> {
        self.runs.peek().map(|run| run.order().0.0)
    }

    /// Takes the first record out, if it stands at `time` or before.
    #[inline]
    pub(crate) fn pop_due(&mut self, time: Time) -> Option<Record<T>> {
        let mut run = self.runs.peek_mut().filter(|run| run.order().0.0 <= time)?;
        self.len -= 1;
        if run.records.len() == 1 { PeekMut::pop(run).records.next() } else { run.records.next() }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Lends all records out as one list, to be saved or restored.
    pub(crate) fn as_list(&mut self, visit: impl FnOnce(&mut Vec<Record<T>>) -> Result) -> Result {
        let mut records = iter::from_fn(|| self.pop_due(END_OF_TIME)).collect();
        let outcome = visit(&mut records);
        self.push(records);
        outcome
    }
}

impl<T, O: Order> Run<T, O> {
    #[inline]
    fn order(&self) -> ((Time, u64, u64), u64) {
        (O::place(&self.records.as_slice()[0].stamp), self.number)
    }
}

/// Reversed, so that the heap has the earliest run on top.
impl<T, O: Order> Ord for Run<T, O> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.order().cmp(&self.order())
    }
}

impl<T, O: Order> PartialOrd for Run<T, O> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T, O: Order> PartialEq for Run<T, O> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<T, O: Order> Eq for Run<T, O> {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn merging_batches_is_a_stable_sort(batches: Vec<Vec<(i8, bool)>>) {
            let (mut buffer, mut all) = (MergeBuffer::<_>::default(), Vec::new());
            for batch in batches {
                let first = all.len();
                let record = |(index, (time, origin))| Record { stamp: Stamp::made_at(Time::from(time), u64::from(origin)), value: first + index };
                all.extend(batch.into_iter().enumerate().map(record));
                buffer.push(all[first..].to_vec());
            }
            all.sort_by_key(|record| record.stamp.merge_order());
            let due = all.partition_point(|record| record.stamp.time <= 0);
            prop_assert_eq!(&iter::from_fn(|| buffer.pop_due(0)).collect::<Vec<_>>(), &all[..due]);
            prop_assert_eq!(buffer.len(), all.len() - due);
        }
    }
}
