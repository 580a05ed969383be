//! Cheap upper bounds on aggregates, which spare most rules a look at their windows.
//!
//! Nearly every velocity rule waits for some aggregate to pass a threshold, and nearly every group is far below it.
//! An event that leaves a window cannot raise a count, a maximum or a sum of positive numbers, and one that enters
//! raises it by a known amount. So a few bytes say that the threshold is still out of reach. Only when they no longer
//! do is the window worked out, which brings the ceiling back down to the true value.

use super::accumulator::Datum;
use super::group::Entry;
use crate::expr::{AggregateKind, Number};

/// How one aggregate of one series is bounded. A minimum is bounded as the maximum of the negated values.
#[derive(Clone, Copy)]
pub(super) struct Ceiling {
    /// The series' number and the aggregate's position in one, under which a group keeps the bound.
    pub(super) id: u32,
    pub(super) position: usize,
    kind: AggregateKind,
    argument: Option<u32>,
    /// The rule cannot match while the bound is below this.
    pub(super) threshold: f32,
}

const POSITIONS: u32 = 16;

impl Ceiling {
    /// `threshold` is one that the aggregate must reach, from above if it is a minimum.
    pub(super) fn new(
        series: u32,
        position: usize,
        (argument, kind): (Option<u32>, AggregateKind),
        threshold: Option<Number>,
    ) -> Option<Self> {
        let offset =
            u32::try_from(position).ok().filter(|it| *it < POSITIONS && kind != AggregateKind::Average)?;
        let ceiling =
            Self { id: series.checked_mul(POSITIONS)? + offset, position, kind, argument, threshold: 0.0 };
        let threshold = threshold.map_or(f32::NEG_INFINITY, |number| ceiling.signed(number).next_down());
        Some(Self { threshold, ..ceiling })
    }

    /// The bound for a window with no events.
    #[inline]
    pub(super) fn of_nothing(&self) -> f32 {
        if self.is_extreme() { f32::NEG_INFINITY } else { 0.0 }
    }

    /// The bound once `entry` has entered a window that had `bound`.
    #[inline]
    pub(super) fn raised(&self, bound: f32, entry: &Entry) -> f32 {
        match self.argument.map(|argument| entry.value(argument)) {
            Some(None) => bound,
            Some(Some(Datum::Number(number))) if self.is_extreme() => {
                bound.max(self.signed(*number).next_up())
            }
            Some(Some(Datum::Number(number))) => (bound + self.signed(*number).max(0.0).next_up()).next_up(),
            Some(Some(Datum::Digest(_))) | None => (bound + 1.0).next_up(),
        }
    }

    /// The bound for a window whose aggregate is `value`. A sum rises when a negative number leaves.
    pub(super) fn lowered(&self, value: Option<Number>, has_negatives: bool) -> f32 {
        match value {
            _ if self.kind == AggregateKind::Sum && has_negatives => f32::INFINITY,
            Some(value) => self.signed(value).next_up(),
            // A sum is NULL also when it overflows.
            None if self.kind == AggregateKind::Sum => f32::INFINITY,
            None => self.of_nothing(),
        }
    }

    #[inline]
    fn is_extreme(&self) -> bool {
        matches!(self.kind, AggregateKind::Min | AggregateKind::Max)
    }

    /// The nearest float, or its neighbour.
    #[inline]
    fn signed(&self, number: Number) -> f32 {
        let (mantissa, scale) = number.parts();
        let mantissa = i64::try_from(mantissa).map_or_else(|_| mantissa as f64, |small| small as f64);
        let value = (mantissa / 10_f64.powi(scale as i32)) as f32;
        if self.kind == AggregateKind::Min { -value } else { value }
    }
}
