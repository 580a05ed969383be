//! A batch of events on its way through the index.
//!
//! One event's search is a chain of steps that each wait for the last: find the field, parse it, hash it, fetch a
//! bucket, fetch its rules. So a batch takes each step together, and the processor overlaps the waits. A field is
//! read for all events at once, and the trie is walked level by level.

use std::mem;
use std::ops::Range;

use flott_operators::formats::Field;

use super::RuleIndex;
use super::dimension::{DimensionId, Reading};
use super::intervals::{Intervals, Span};
use super::keys;
use super::node::Node;
use crate::expr::tree::Expr;
use crate::expr::{Evaluator, Event, Failure};

/// Enough events to hide the wait for memory, and few enough that their readings stay in the nearest cache.
const MAX_WIDTH: usize = 64;
/// An index with very many dimensions takes fewer events at a time, so that its readings stay below this number.
const MAX_READINGS: usize = 1 << 15;

/// What the events had in each dimension. Events go by their position in the batch.
#[derive(Default)]
pub(super) struct Readings {
    /// Counts the batches, so that a stale reading is known without being cleared.
    batch: u64,
    width: usize,
    /// By dimension, the last batch for which its column was read.
    columns: Vec<u64>,
    /// By dimension and event.
    cells: Vec<Cell>,
    keys: Vec<u64>,
    /// The keys of the cell that is being evaluated.
    found: Vec<u64>,
}

#[derive(Clone)]
struct Cell {
    batch: u64,
    span: Span,
    /// In [`Readings::keys`].
    keys: Range<u32>,
}

/// What a search found for one event.
#[derive(Default)]
pub(super) struct Leads {
    /// The rules that it may match, in no order and perhaps repeated.
    pub(super) candidates: Vec<u32>,
    /// The dimensions in which it could not be read.
    pub(super) failures: Vec<(DimensionId, Failure)>,
}

pub(super) struct Search<'a, E> {
    index: &'a RuleIndex,
    events: &'a [E],
    readings: &'a mut Readings,
    leads: &'a mut [Leads],
    /// Where the events have been and have yet to go, which is a level of the trie after another.
    nodes: Vec<(usize, &'a Node)>,
    pages: Vec<(usize, [Span; 2], &'a Intervals)>,
}

/// Finds each event's `leads`.
pub(super) fn search<E: Event>(
    index: &RuleIndex,
    events: &[E],
    readings: &mut Readings,
    leads: &mut [Leads],
) {
    let dimensions = index.dimensions.positions();
    let width = (MAX_READINGS / dimensions.max(1)).clamp(1, MAX_WIDTH);
    readings.width = width;
    readings.columns.resize(dimensions, 0);
    readings.cells.resize(dimensions * width, Cell { batch: 0, span: Span::NONE, keys: 0..0 });
    for (events, leads) in events.chunks(width).zip(leads.chunks_mut(width)) {
        readings.batch += 1;
        readings.keys.clear();
        let (nodes, pages) = (Vec::with_capacity(4 * width), Vec::with_capacity(4 * width));
        Search { index, events, readings, leads, nodes, pages }.run();
    }
}

impl<'a, E: Event> Search<'a, E> {
    fn run(&mut self) {
        let root = &self.index.root;
        self.nodes.extend((0..self.events.len()).map(|event| (event, root)));
        let mut visited = 0;
        while let Some(&(event, node)) = self.nodes.get(visited) {
            node.visit(event, self);
            visited += 1;
        }
        let mut searched = 0;
        while let Some(&(event, wanted, page)) = self.pages.get(searched) {
            page.search(wanted, &mut self.leads[event].candidates, |child| {
                self.pages.push((event, wanted, child))
            });
            searched += 1;
        }
    }

    #[inline]
    pub(super) fn found(&mut self, event: usize, rule: u32) {
        self.leads[event].candidates.push(rule);
    }

    /// Goes on at the child that `lookup` gives for each of the event's keys in a dimension.
    #[inline]
    pub(super) fn descend(
        &mut self,
        event: usize,
        dimension: DimensionId,
        lookup: impl Fn(u64) -> Option<&'a Node>,
    ) {
        let Range { start, end } = self.cell(event, dimension).keys;
        for &key in &self.readings.keys[start as usize..end as usize] {
            if let Some(child) = lookup(key) {
                self.nodes.push((event, child));
            }
        }
    }

    #[inline]
    pub(super) fn enter(&mut self, event: usize, wanted: [Span; 2], page: &'a Intervals) {
        self.pages.push((event, wanted, page));
    }

    /// The ranks that the event may have on an axis.
    #[inline]
    pub(super) fn span(&mut self, event: usize, axis: Option<DimensionId>) -> Span {
        match axis {
            Some(dimension) => self.cell(event, dimension).span,
            None => Span::ALL,
        }
    }

    #[inline(always)]
    fn cell(&mut self, event: usize, dimension: DimensionId) -> &Cell {
        let position = dimension.position() * self.readings.width + event;
        if self.readings.cells[position].batch != self.readings.batch {
            self.read(event, dimension, position);
        }
        &self.readings.cells[position]
    }

    #[inline(never)]
    fn read(&mut self, event: usize, dimension: DimensionId, position: usize) {
        let batch = self.readings.batch;
        if mem::replace(&mut self.readings.columns[dimension.position()], batch) != batch {
            self.read_column(dimension);
        }
        if self.readings.cells[position].batch != batch {
            self.readings.cells[position] = self.evaluate(event, dimension);
        }
    }

    /// Reads a plain field in all events where it has the type that the rules expect. That cannot fail, so it does
    /// no harm in an event that has no need of it.
    fn read_column(&mut self, dimension: DimensionId) {
        let Readings { batch, width, ref mut cells, ref mut keys, .. } = *self.readings;
        let column = self.events.iter().zip(&mut cells[dimension.position() * width..]);
        let mut cell_with = |span, key| {
            keys.push(key);
            Cell { batch, span, keys: keys.len() as u32 - 1..keys.len() as u32 }
        };
        match *self.index.dimensions.term(dimension) {
            (Expr::Field(slot), Reading::Number) => {
                for (event, cell) in column {
                    if let Some(number) = event.number(slot) {
                        let rank = number.rank();
                        *cell = cell_with(Span::point(rank), keys::ranked(number, rank));
                    }
                }
            }
            (Expr::Field(slot), Reading::Text) => {
                for (event, cell) in column {
                    if let Field::Text(text) | Field::Cell(text) = &event.field(slot) {
                        *cell = cell_with(Span::NONE, keys::text(text));
                    }
                }
            }
            _ => {}
        }
    }

    fn evaluate(&mut self, event: usize, dimension: DimensionId) -> Cell {
        let (dimensions, Readings { batch, keys, found, .. }) = (&self.index.dimensions, &mut *self.readings);
        let (term, mut evaluator) = (&dimensions.term(dimension).0, Evaluator::new(&self.events[event]));
        let value = evaluator.value(term);
        let span = dimensions.read(dimension, &value, found).unwrap_or_else(|wanted| {
            evaluator.fail(term, &value, wanted);
            Span::NONE
        });
        self.leads[event].failures.extend(evaluator.failures.into_iter().map(|failure| (dimension, failure)));
        let start = keys.len() as u32;
        keys.append(found);
        Cell { batch: *batch, span, keys: start..keys.len() as u32 }
    }
}
