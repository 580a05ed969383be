//! One group's log of events, and the windows over it.

use std::collections::VecDeque;

use flott_runtime::Time;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::accumulator::{Accumulator, Datum};
use super::ceiling::Ceiling;
use super::numbering::{SeriesSet, Translation};
use crate::expr::{AggregateKind, Number};

/// Up to this many entries, going through the log again is cheaper than keeping a window for each rule.
const SHORT_LOG: usize = 32;
/// And up to this many, than keeping its ceilings.
const TINY_LOG: usize = 4;

/// What the log keeps of an event.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) time: Time,
    pub(super) series: SeriesSet,
    /// By the argument's number. One that is NULL is left out.
    pub(super) values: SmallVec<[(u32, Datum); 1]>,
}

impl Entry {
    #[inline]
    pub(super) fn value(&self, argument: u32) -> Option<&Datum> {
        self.values.iter().find(|(number, _)| *number == argument).map(|(_, datum)| datum)
    }
}

/// A rule's last alert in a group.
#[derive(Clone, Serialize, Deserialize)]
struct Alert {
    series: u64,
    time: Time,
    quiet_until: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Group {
    /// The worker whose numbering the log is in.
    pub(super) numbered_by: u32,
    pub(super) grouping: u32,
    /// In the order of time.
    log: VecDeque<Entry>,
    /// The longest window that an entry was added for.
    retention: Time,
    /// Whether the log has ever had a negative number.
    has_negatives: bool,
    alerts: Vec<Alert>,
    /// Bounds by their [`Ceiling::id`], sorted. One that is missing is unknown.
    #[serde(skip)]
    ceilings: Vec<(u32, f32)>,
    /// Sorted by series.
    #[serde(skip)]
    windows: Vec<Window>,
}

impl Group {
    pub(super) fn new(numbered_by: u32, grouping: u32) -> Self {
        // Most groups never get a second entry.
        let (log, (alerts, ceilings, windows)) = (VecDeque::with_capacity(1), Default::default());
        Self { numbered_by, grouping, log, retention: 0, has_negatives: false, alerts, ceilings, windows }
    }

    /// Adds an entry, given the `ceilings` of all its series.
    pub(super) fn add<'a>(
        &mut self,
        entry: Entry,
        longest_window: Time,
        ceilings: impl Iterator<Item = &'a Ceiling>,
    ) {
        self.retention = self.retention.max(longest_window);
        self.has_negatives |=
            entry.values.iter().any(|(_, it)| matches!(it, Datum::Number(it) if it.parts().0 < 0));
        if !self.ceilings.is_empty() {
            for ceiling in ceilings {
                if let Ok(position) = self.find(ceiling) {
                    self.ceilings[position].1 = ceiling.raised(self.ceilings[position].1, &entry);
                }
            }
        }
        self.log.push_back(entry);
    }

    /// Whether the aggregate is surely short of its threshold.
    #[inline]
    pub(super) fn is_below(&self, ceiling: &Ceiling) -> bool {
        let bound = match self.log.len() {
            ..=TINY_LOG => {
                self.log.iter().fold(ceiling.of_nothing(), |bound, entry| ceiling.raised(bound, entry))
            }
            _ => self.find(ceiling).map_or(f32::INFINITY, |position| self.ceilings[position].1),
        };
        bound < ceiling.threshold
    }

    #[inline]
    fn find(&self, ceiling: &Ceiling) -> Result<usize, usize> {
        self.ceilings.binary_search_by_key(&ceiling.id, |(id, _)| *id)
    }

    /// The window of the series that `scratch` is for, from the time `from` to the log's end. It brings the series'
    /// `ceilings` down.
    pub(super) fn window<'a>(
        &'a mut self,
        scratch: &'a mut Window,
        from: Time,
        ceilings: &[Ceiling],
    ) -> &'a Window {
        let position = self.windows.binary_search_by_key(&scratch.series, Window::series);
        let window = match position {
            Ok(position) => &mut self.windows[position],
            Err(position) => {
                scratch.clear();
                if self.log.len() <= SHORT_LOG {
                    scratch
                } else {
                    self.windows.insert_mut(position, scratch.clone())
                }
            }
        };
        window.drop_before(from, &self.log);
        window.extend(&self.log);
        for ceiling in ceilings.iter().filter(|_| self.log.len() > TINY_LOG) {
            let bound = ceiling.lowered(window.aggregate(ceiling.position), self.has_negatives);
            match self.ceilings.binary_search_by_key(&ceiling.id, |(id, _)| *id) {
                Ok(position) => self.ceilings[position].1 = bound,
                Err(position) => self.ceilings.insert(position, (ceiling.id, bound)),
            }
        }
        window
    }

    /// Whether the last alert of `series` was less than `cooldown` before `time`, and than the cooldown it had then.
    pub(super) fn is_cooling_down(&self, series: u64, time: Time, cooldown: Time) -> bool {
        let last = self.alerts.iter().find(|last| last.series == series);
        last.is_some_and(|last| time < last.quiet_until.min(last.time.saturating_add(cooldown)))
    }

    /// Notes an alert of `series` at `time`.
    pub(super) fn cool_down(&mut self, series: u64, time: Time, cooldown: Time) {
        self.alerts.retain(|last| last.series != series);
        self.alerts.push(Alert { series, time, quiet_until: time.saturating_add(cooldown) });
    }

    /// Frees what no event from `now` on can need, and says whether anything is left.
    pub(super) fn expire(&mut self, now: Time) -> bool {
        self.alerts.retain(|alert| alert.quiet_until > now);
        let from = now.saturating_sub(self.retention);
        // Every window has to follow, so the log is cut only when a good part of it can go.
        if self.log.get(self.log.len() / 4).is_some_and(|entry| entry.time < from) {
            let expired = self.log.partition_point(|entry| entry.time < from);
            self.windows.retain_mut(|window| {
                window.drop_before(from, &self.log);
                (window.start, window.end) = (window.start - expired, window.end - expired);
                window.start < window.end
            });
            self.log.drain(..expired);
            self.log.shrink_to(self.log.len() * 2);
        }
        !self.log.is_empty() || !self.alerts.is_empty()
    }

    /// Forgets the alerts of series that are not `live`, and the need for more than the `longest_window`.
    pub(super) fn retire(&mut self, live: impl Fn(u64) -> bool, longest_window: Time) {
        self.alerts.retain(|alert| live(alert.series));
        self.retention = self.retention.min(longest_window);
    }

    /// Puts the log into the numbering of the worker `by`.
    pub(super) fn renumber(&mut self, translation: &mut Translation, by: u32) {
        self.numbered_by = by;
        (self.ceilings, self.windows) = Default::default();
        self.log.retain_mut(|entry| {
            entry.series = translation.series(&entry.series);
            entry
                .values
                .retain(|(number, _)| translation.argument(*number).map(|new| *number = new).is_some());
            !entry.series.is_empty()
        });
    }
}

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

    fn clear(&mut self) {
        (self.start, self.end) = (0, 0);
        self.aggregates.iter_mut().for_each(|(_, accumulator)| accumulator.clear());
    }

    #[inline]
    fn drop_before(&mut self, from: Time, log: &VecDeque<Entry>) {
        while self.start < self.end && log[self.start].time < from {
            self.apply(&log[self.start], Accumulator::remove);
            self.start += 1;
        }
        if self.start == self.end && log.get(self.start).is_some_and(|entry| entry.time < from) {
            self.start = log.partition_point(|entry| entry.time < from);
            self.end = self.start;
        }
    }

    #[inline]
    fn extend(&mut self, log: &VecDeque<Entry>) {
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
