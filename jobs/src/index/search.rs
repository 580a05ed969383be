//! One event's way through the index.

use flott_operators::formats::Field;
use foldhash::{HashMap, HashSet};

use super::RuleIndex;
use super::dimension::{DimensionId, Reading};
use super::intervals::Span;
use super::keys;
use crate::expr::tree::Expr;
use crate::expr::{Evaluator, Event, Failure, Type, Value, number_in};

/// What a worker keeps from one event to the next, for its searches of one index.
#[derive(Default)]
pub(crate) struct Scratch {
    /// Counts the events, so that a stale reading is known without being cleared.
    event: u64,
    /// By dimension.
    readings: Vec<Read>,
    candidates: Vec<u32>,
    failures: Failures,
}

/// What a dimension held in some event.
#[derive(Clone)]
struct Read {
    event: u64,
    span: Span,
    keys: Vec<u64>,
}

/// A rule's first meeting with a value, in some field, that it could not convert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RuleFailure {
    pub(crate) rule: u32,
    pub(crate) field: String,
    pub(crate) value: Value<'static>,
    pub(crate) wanted: Type,
}

#[derive(Default)]
struct Failures {
    new: Vec<RuleFailure>,
    /// The serials and slots that have been reported.
    reported: HashSet<(u64, usize)>,
    /// For a dimension and slot, the serial up to which the dimension's rules have been reported.
    reported_up_to: HashMap<(DimensionId, usize), u64>,
    events: u64,
    last_event: u64,
}

impl Scratch {
    /// Takes the failed conversions that are new, of which there is at most one per rule and field.
    ///
    /// A term that fails during a lookup is reported for every rule that is filed under it, although a rule's
    /// other conditions might have spared it the conversion.
    pub(crate) fn take_failures(&mut self) -> Vec<RuleFailure> {
        std::mem::take(&mut self.failures.new)
    }

    /// How many events had a failed conversion since this was last asked.
    pub(crate) fn take_failed_events(&mut self) -> u64 {
        std::mem::take(&mut self.failures.events)
    }
}

pub(super) struct Search<'a> {
    index: &'a RuleIndex,
    scratch: &'a mut Scratch,
    event: &'a dyn Event,
    evaluator: Evaluator<'a>,
}

impl<'a> Search<'a> {
    #[inline]
    pub(super) fn new(index: &'a RuleIndex, scratch: &'a mut Scratch, event: &'a dyn Event) -> Self {
        scratch.event += 1;
        scratch.candidates.clear();
        if scratch.readings.len() < index.dimensions.positions() {
            scratch
                .readings
                .resize(index.dimensions.positions(), Read { event: 0, span: Span::NONE, keys: Vec::new() });
        }
        Self { index, scratch, event, evaluator: Evaluator::new(event) }
    }

    pub(super) fn run(&mut self, accept: &mut dyn FnMut(u32) -> bool, out: &mut Vec<u32>) {
        let index = self.index;
        index.root.visit(self);
        self.scratch.candidates.sort_unstable();
        self.scratch.candidates.dedup();
        for position in 0..self.scratch.candidates.len() {
            let id = self.scratch.candidates[position];
            let Some(rule) = accept(id).then(|| index.rules.get(id.into())).flatten() else { continue };
            if self.evaluator.truth(&rule.condition) == Some(true) {
                out.push(id);
            }
            while let Some(failure) = self.next_failure() {
                self.report(id, rule.serial, &failure);
            }
        }
    }

    pub(super) fn candidates(&mut self) -> &mut Vec<u32> {
        &mut self.scratch.candidates
    }

    /// The ranks that the event may have on an axis.
    #[inline]
    pub(super) fn span(&mut self, axis: Option<DimensionId>) -> Span {
        axis.map_or(Span::ALL, |dimension| self.reading(dimension).span)
    }

    /// The event's keys in a dimension.
    #[inline]
    pub(super) fn keys(&mut self, dimension: DimensionId) -> &[u64] {
        &self.reading(dimension).keys
    }

    #[inline]
    fn reading(&mut self, dimension: DimensionId) -> &Read {
        if self.scratch.readings[dimension.position()].event != self.scratch.event {
            self.read(dimension);
        }
        &self.scratch.readings[dimension.position()]
    }

    /// Reads a plain field that has the type the rules expect, and leaves all else to the evaluator.
    fn read(&mut self, dimension: DimensionId) {
        let read = &mut self.scratch.readings[dimension.position()];
        read.event = self.scratch.event;
        read.span = Span::NONE;
        read.keys.clear();
        if let (Expr::Field(slot), reading @ (Reading::Number | Reading::Text)) =
            self.index.dimensions.term(dimension)
        {
            match (reading, &self.event.field(*slot)) {
                (Reading::Text, Field::Text(text) | Field::Cell(text)) => {
                    return read.keys.push(keys::text(text));
                }
                (Reading::Number, field) if let Some(number) = number_in(field) => {
                    read.span = Span::point(number.rank());
                    return read.keys.push(keys::number(number));
                }
                _ => {}
            }
        }
        self.evaluate(dimension);
    }

    #[inline(never)]
    fn evaluate(&mut self, dimension: DimensionId) {
        let dimensions = &self.index.dimensions;
        let term = &dimensions.term(dimension).0;
        let value = self.evaluator.value(term);
        let read = &mut self.scratch.readings[dimension.position()];
        match dimensions.read(dimension, &value, &mut read.keys) {
            Ok(span) => read.span = span,
            Err(wanted) => self.evaluator.fail(term, &value, wanted),
        }
        while let Some(failure) = self.next_failure() {
            self.report_for_all(dimension, &failure);
        }
    }

    /// Takes a failure from the evaluator, and counts the event that had it.
    #[inline]
    fn next_failure(&mut self) -> Option<Failure> {
        let failure = self.evaluator.failures.pop()?;
        let failures = &mut self.scratch.failures;
        failures.events += u64::from(failures.last_event != self.scratch.event);
        failures.last_event = self.scratch.event;
        Some(failure)
    }

    /// Reports the rules filed under a dimension. Each is visited once, however many events fail.
    #[cold]
    fn report_for_all(&mut self, dimension: DimensionId, failure: &Failure) {
        let index = self.index;
        let up_to = self.scratch.failures.reported_up_to.insert((dimension, failure.slot), index.insertions);
        for (&serial, &rule) in index.dimensions.usage(dimension).rules.range(up_to.unwrap_or(0) + 1..) {
            self.report(rule, serial, failure);
        }
    }

    #[cold]
    fn report(&mut self, rule: u32, serial: u64, failure: &Failure) {
        if self.scratch.failures.reported.insert((serial, failure.slot)) {
            let field = self.index.fields()[failure.slot].clone();
            let (value, wanted) = (failure.value.clone(), failure.wanted);
            self.scratch.failures.new.push(RuleFailure { rule, field, value, wanted });
        }
    }
}
