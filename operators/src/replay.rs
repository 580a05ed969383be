//! The operator behind windows and joins. It replays its input as one Flink task would see one partition.
//!
//! Each record carries the watermark of its own partition. Records wait until the stream's watermark has passed
//! that one, and are then handled in the order of their watermarks, each after the timers that its watermark makes
//! due. So a partition keeps its order, partitions interleave in the same way in every run, and a record is late
//! or not whatever the others were doing. No result is delayed by the wait: a window fires at the watermark that
//! releases its last record.

use std::hint::black_box;
use std::iter;
use std::time::{Duration, Instant};

use flott_runtime::time::{self, END_OF_TIME, NO_TIME};
use flott_runtime::{
    Brake, Braking, Checkpoint, ClockReader, Context, Data, Error, Flow, Inlet, Key, KeyEncoder, KeyedState,
    Operator, Outlet, Record, Result, SideOutlets, Stamp, States, Time, Timers,
};

use crate::dropped::Dropped;
use crate::merge::{ByWatermark, MergeBuffer};
use crate::stream::{KeySelector, Routing};
use crate::{Collector, DataStream, KeyedStream, OutputTag, TimeDomain};

/// No time or length may be further from zero, which is millions of years, so that sums of a few cannot overflow.
pub(crate) const TIME_LIMIT: Time = 1 << 59;

/// How many records have their state fetched together.
const LOOK_AHEAD: usize = 64;

/// What an operator does with the records and timers of one key.
pub(crate) trait Logic<T>: 'static {
    /// What it keeps for a key.
    type State: Data + Default;
    type Out: 'static;

    fn element(
        &mut self,
        state: &mut Self::State,
        record: Record<T>,
        turn: &mut Turn<'_, Self::Out>,
    ) -> Result;

    /// Handles a timer, which is set for [`Turn::watermark`].
    fn timer(&mut self, state: &mut Self::State, turn: &mut Turn<'_, Self::Out>) -> Result;

    /// Reads from the part of `state` that the next record is likely to need, to get that into the CPU's cache.
    fn peek(_state: &Self::State) -> Option<Time> {
        None
    }

    /// Whether the key can be forgotten.
    fn is_spent(state: &Self::State) -> bool;

    /// The settings without which saved state cannot be understood.
    fn layout(&self) -> String;
}

/// What [`Logic`] can see and do while it handles one record or timer.
pub(crate) struct Turn<'a, U> {
    pub(crate) key: &'a Key,
    pub(crate) watermark: Time,
    /// Of the record or timer. Results keep all of it but the time.
    stamp: Stamp,
    is_processing_time: bool,
    timers: &'a mut Timers,
    output: &'a mut Vec<Record<U>>,
    sides: &'a SideOutlets,
    dropped: &'a Dropped,
}

impl<U> Turn<'_, U> {
    /// Asks for a call once the watermark has moved, and reached `time`.
    pub(crate) fn set_timer(&mut self, time: Time) {
        self.timers.register(time, self.key);
    }

    /// Takes results that are dated `time`.
    pub(crate) fn collector(&mut self, time: Time) -> Collector<'_, U> {
        let stamp = if self.is_processing_time {
            Stamp::made_at(NO_TIME, self.key.stable_hash())
        } else {
            Stamp { time, ..self.stamp }
        };
        Collector::new(self.output, self.sides, stamp)
    }

    /// Sends the current record to the side output `tag`, or counts it as dropped if nobody reads that.
    pub(crate) fn late<T: Clone + 'static>(&mut self, tag: Option<OutputTag<T>>, value: T) {
        if tag.is_none_or(|tag| self.sides.push(tag.name(), self.stamp, value).is_err()) {
            self.dropped.add(self.stamp, self.watermark);
        }
    }
}

/// Runs `logic` on `input`, by the clock of `domain`. With none, records are handled as they come.
pub(crate) fn replay<'s, K: Data, T: Data, L: Logic<T>>(
    input: KeyedStream<'s, K, T>,
    kind: &str,
    domain: Option<TimeDomain>,
    logic: L,
) -> DataStream<'s, L::Out> {
    let graph = input.upstream.graph();
    let mut stage = graph.stage(kind);
    let (inlet, clock, routing) = input.upstream.enter(&mut stage);
    if domain == Some(TimeDomain::EventTime) {
        clock.demand();
    }
    let (context, (output, stream)) = (stage.context(), stage.output());
    let operator = Replay {
        inlet,
        clock: stage.watch(&clock),
        routing,
        brake: stage.brake(&clock, None),
        domain,
        waiting: MergeBuffer::default(),
        key: input.key,
        encoder: KeyEncoder::default(),
        logic,
        states: KeyedState::default(),
        timers: Timers::default(),
        watermark: NO_TIME,
        resume_at: NO_TIME,
        output,
        sides: stage.side_outlets(),
        late: Dropped::new(&context),
        context,
    };
    DataStream::from_flow(&graph, Flow { stream, clock }, Some(stage.build(operator)))
}

/// Stands in for an operator whose settings are wrong, in a job that then fails with `error` before it starts.
pub(crate) fn refused<'s, K, T: Data, U: 'static>(
    input: KeyedStream<'s, K, T>,
    error: Error,
) -> DataStream<'s, U> {
    input.upstream.graph().refuse(error);
    input.upstream.into_stream().flat_map(|_| None)
}

struct Replay<K, T, L: Logic<T>> {
    context: Context,
    inlet: Inlet<T>,
    clock: ClockReader,
    routing: Routing<T>,
    brake: Brake,
    domain: Option<TimeDomain>,
    waiting: MergeBuffer<T, ByWatermark>,
    key: KeySelector<T, K>,
    encoder: KeyEncoder,
    logic: L,
    states: KeyedState<L::State>,
    timers: Timers,
    /// In processing time, the last millisecond that is over.
    watermark: Time,
    /// The watermark to restore. It is not the end of time after a finished run, whose input may have grown.
    resume_at: Time,
    output: Outlet<Record<L::Out>>,
    sides: SideOutlets,
    late: Dropped,
}

impl<K: Data, T: Data, L: Logic<T>> Operator for Replay<K, T, L> {
    fn states(&mut self, states: &mut States<'_>) -> Result {
        let layout = match self.domain {
            Some(TimeDomain::ProcessingTime) => format!("{} in processing time", self.logic.layout()),
            _ => self.logic.layout(),
        };
        let mut saved = layout.clone();
        states.shared("layout", &mut saved)?;
        if saved != layout {
            let id = self.context.operator_id();
            let cause = format!(
                "operator `{id}` was saved with {saved}, but now has {layout}. Give it a new uid, and drop its old \
                 state with --allow-non-restored-state"
            );
            return Err(Error::Restore(cause.into()));
        }
        states.keyed("contents", &mut self.states)?;
        states.timers("timers", &mut self.timers)?;
        states.shared("watermark", &mut self.resume_at)?;
        self.waiting.as_list(|records| self.routing.buffer(states, "waiting records", records))
    }

    fn open(&mut self) -> Result {
        self.watermark = self.resume_at;
        self.set_alarm();
        Ok(())
    }

    fn close_tick(&mut self) -> Result {
        let progress = self.clock.progress();
        for batch in self.inlet.take() {
            self.check_times(&batch)?;
            self.waiting.push(batch);
        }
        match self.domain {
            Some(TimeDomain::EventTime) => {
                let watermark = self.watermark.max(progress.watermark);
                self.release(watermark, |replay, stamp| replay.advance_to(stamp.watermark))?;
                self.advance_to(watermark)?;
                self.resume_at =
                    self.resume_at.max(if watermark == END_OF_TIME { progress.latest } else { watermark });
                let is_full = self.waiting.len() > Brake::BUFFER_LIMIT;
                self.brake.set(if is_full { Braking::Ahead } else { Braking::Off });
            }
            Some(TimeDomain::ProcessingTime) => {
                self.advance_to(time::now() - 1)?;
                self.release(END_OF_TIME, |replay, stamp| {
                    stamp.time = replay.watermark + 1;
                    Ok(())
                })?;
                if progress.finished {
                    self.advance_to(END_OF_TIME)?;
                }
                self.set_alarm();
            }
            None => self.release(END_OF_TIME, |_, _| Ok(()))?,
        }
        Ok(())
    }

    fn prepare(&mut self, checkpoint: Checkpoint) -> Result {
        if !checkpoint.is_last() {
            return Ok(());
        }
        let (name, keys, waiting) = (self.context.operator_name(), self.states.len(), self.waiting.len());
        self.late.sum_up();
        if keys + waiting > 0 && !self.context.checkpoints_enabled() {
            tracing::warn!(
                "{name}: the job ended with unfinished results for {keys} keys, and {waiting} events waiting; \
                 --checkpoint-dir would keep them"
            );
        }
        Ok(())
    }
}

impl<K: Data, T: Data, L: Logic<T>> Replay<K, T, L> {
    fn check_times(&self, batch: &[Record<T>]) -> Result {
        if self.domain != Some(TimeDomain::EventTime) {
            return Ok(());
        }
        let Some(Record { stamp, .. }) =
            batch.iter().find(|record| !(-TIME_LIMIT..=TIME_LIMIT).contains(&record.stamp.time))
        else {
            return Ok(());
        };
        let name = self.context.operator_name();
        Err(if stamp.has_time() {
            Error::input(name, format!("the event time {} is millions of years away", stamp.time))
        } else {
            Error::settings(format!("{name} needs event time: give its source `event_time`"))
        })
    }

    /// Handles the records that wait for `watermark` or less, each after calling `before`.
    fn release(&mut self, watermark: Time, before: impl Fn(&mut Self, &mut Stamp) -> Result) -> Result {
        let mut next = Vec::new();
        loop {
            for record in iter::from_fn(|| self.waiting.pop_due(watermark)).take(LOOK_AHEAD) {
                next.push((self.encoder.key(&(self.key)(&record.value))?, record));
            }
            if next.is_empty() {
                return Ok(());
            }
            // Much of a record's time goes on cache misses. In a loop as short as this, they overlap.
            let mut found = [None; LOOK_AHEAD];
            found.iter_mut().zip(&next).for_each(|(state, (key, _))| *state = self.states.get(key));
            found.into_iter().flatten().for_each(|state| _ = black_box(L::peek(state)));

            for (key, mut record) in next.drain(..) {
                before(self, &mut record.stamp)?;
                // After idleness the operator is ahead of the record's partition, and its results must say so.
                let stamp = Stamp { watermark: record.stamp.watermark.max(self.watermark), ..record.stamp };
                self.take_turn(&key, stamp, |logic, state, turn| logic.element(state, record, turn))?;
            }
        }
    }

    /// Moves the watermark from timer to timer, so that no timer can tell how far it jumped.
    #[inline]
    fn advance_to(&mut self, watermark: Time) -> Result {
        if watermark > self.watermark {
            let first = self.watermark + 1;
            while let Some((time, key)) = self.timers.pop_due(watermark) {
                self.watermark = time.max(first);
                self.take_turn(&key, Stamp::made_at(self.watermark, key.stable_hash()), L::timer)?;
            }
            self.watermark = watermark;
        }
        Ok(())
    }

    #[inline]
    fn take_turn(
        &mut self,
        key: &Key,
        stamp: Stamp,
        act: impl FnOnce(&mut L, &mut L::State, &mut Turn<'_, L::Out>) -> Result,
    ) -> Result {
        let state = self.states.get_or_insert_with(key, L::State::default);
        let mut turn = Turn {
            key,
            watermark: self.watermark,
            stamp,
            is_processing_time: self.domain == Some(TimeDomain::ProcessingTime),
            timers: &mut self.timers,
            output: &mut self.output.batch(),
            sides: &self.sides,
            dropped: &self.late,
        };
        act(&mut self.logic, state, &mut turn)?;
        if L::is_spent(state) {
            self.states.remove(key);
        }
        Ok(())
    }

    fn set_alarm(&self) {
        if let (Some(TimeDomain::ProcessingTime), Some(last)) = (self.domain, self.timers.next()) {
            let delay = Duration::from_millis((last + 1 - time::now()).max(0).unsigned_abs());
            Instant::now().checked_add(delay).into_iter().for_each(|moment| self.context.wake_at(moment));
        }
    }
}
