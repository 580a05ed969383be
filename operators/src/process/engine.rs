//! The operator behind every process function.
//!
//! As they come, a tick's broadcast elements are handled first, then its records, then the timers that its
//! watermark makes due. Aligned, all three wait for the watermark and are merged by event time, in that same
//! order where their times are equal.

use std::mem;
use std::time::{Duration, Instant};

use flott_runtime::time::{self, END_OF_TIME, NO_TIME};
use flott_runtime::{
    Announcer, Brake, Braking, Checkpoint, ClockReader, Context, Data, Error, Flow, Inlet, Key, KeyEncoder,
    Operator, Outlet, Progress, Record, Result, Route, SideOutlets, Stamp, States, Time,
};

use super::{BroadcastContext, KeyedContext, ProcessContext, Setup, TimeDomain};
use crate::merge::MergeBuffer;
use crate::stream::{KeySelector, Routing, Upstream};
use crate::wait::{Wait, warn_if_lost};
use crate::{Collector, DataStream};

/// What the engine needs of a user's function. One without a key has `K = ()`, and one without a broadcast side
/// has `B = ()`.
pub(super) trait Handler<K, T, B, U> {
    fn element(&mut self, value: T, context: &mut KeyedContext<'_, K>, out: &mut Collector<'_, U>) -> Result;

    fn broadcast_element(&mut self, _: B, _: &mut BroadcastContext<'_>, _: &mut Collector<'_, U>) -> Result {
        Ok(())
    }

    fn timer(&mut self, _: Time, _: &mut KeyedContext<'_, K>, _: &mut Collector<'_, U>) -> Result {
        Ok(())
    }
}

/// A process function's inputs, and how they are to meet.
pub(super) struct Inputs<'s, K, T: 'static, B: 'static> {
    pub(super) main: Upstream<'s, T>,
    pub(super) key: KeySelector<T, K>,
    pub(super) broadcast: Option<DataStream<'s, B>>,
    pub(super) aligned: bool,
    pub(super) waits_for_load: bool,
}

impl<'s, K: Data, T: Data, B: Data> Inputs<'s, K, T, B> {
    pub(super) fn new(
        main: Upstream<'s, T>,
        key: KeySelector<T, K>,
        broadcast: Option<DataStream<'s, B>>,
    ) -> Self {
        Self { main, key, broadcast, aligned: false, waits_for_load: true }
    }

    pub(super) fn process<U: 'static>(
        self,
        make: impl FnOnce(&mut Setup) -> Box<dyn Handler<K, T, B, U>>,
    ) -> DataStream<'s, U> {
        let graph = self.main.graph();
        let mut stage = graph.stage("process");
        let (input, main_clock, routing) = self.main.enter(&mut stage);
        let broadcast = self.broadcast.map(DataStream::into_flow);
        let brake = stage.brake(&main_clock, broadcast.as_ref().map(|flow| &flow.clock));
        let mut clock = main_clock.clone();
        let side = broadcast.map(|flow| {
            let announcer;
            (announcer, clock) = stage.announcer(&if self.aligned {
                main_clock.with(&flow.clock)
            } else {
                main_clock.clone()
            });
            if self.aligned {
                flow.clock.demand();
            }
            let clock = stage.watch(&flow.clock);
            Side {
                input: stage.broadcast_input(flow, Route::EveryWorker),
                clock,
                announcer,
                was_loaded: false,
            }
        });

        let (output, stream) = stage.output();
        let mut setup = Setup::new(stage.context());
        let (handler, sides) = (make(&mut setup), stage.side_outlets());
        let engine = Engine {
            context: stage.context(),
            input,
            clock: stage.watch(&main_clock),
            routing,
            side,
            aligned: self.aligned,
            waits_for_load: self.waits_for_load || self.aligned,
            waiting: Vec::new(),
            records: MergeBuffer::default(),
            changes: MergeBuffer::default(),
            brake,
            wait: Wait::default(),
            resume_at: NO_TIME,
            function: Function {
                handler,
                setup,
                key: self.key,
                encoder: KeyEncoder::default(),
                output,
                sides,
                watermark: NO_TIME,
            },
        };
        DataStream::from_flow(&graph, Flow { stream, clock }, Some(stage.build(engine)))
    }
}

struct Engine<K, T, B, U> {
    context: Context,
    input: Inlet<T>,
    clock: ClockReader,
    routing: Routing<T>,
    side: Option<Side<B>>,
    aligned: bool,
    waits_for_load: bool,
    /// Unaligned records that wait for the broadcast side to load.
    waiting: Vec<Record<T>>,
    /// Aligned records and broadcast elements that wait for the watermark.
    records: MergeBuffer<T>,
    changes: MergeBuffer<B>,
    brake: Brake,
    wait: Wait,
    /// The watermark to restore. It is not the end of time after a finished run, whose input may have grown.
    resume_at: Time,
    function: Function<K, T, B, U>,
}

struct Side<B> {
    input: Inlet<B>,
    clock: ClockReader,
    announcer: Announcer,
    was_loaded: bool,
}

impl<K: Data, T: Data, B: Data, U: 'static> Operator for Engine<K, T, B, U> {
    fn states(&mut self, states: &mut States<'_>) -> Result {
        let Setup { keyed, broadcast, .. } = &mut self.function.setup;
        keyed.slots.states(states)?;
        broadcast.states(states)?;
        states.timers("event timers", &mut keyed.event_timers)?;
        states.timers("processing timers", &mut keyed.processing_timers)?;
        states.shared("watermark", &mut self.resume_at)?;
        if self.aligned {
            self.records.as_list(|records| self.routing.buffer(states, "aligned records", records))?;
            self.changes.as_list(|changes| states.shared("aligned broadcast elements", changes))
        } else {
            self.routing.buffer(states, "waiting records", &mut self.waiting)
        }
    }

    fn open(&mut self) -> Result {
        self.function.watermark = self.resume_at;
        if self.side.is_some() && self.waits_for_load {
            self.hold_for_load();
        }
        self.set_alarm();
        Ok(())
    }

    fn close_tick(&mut self) -> Result {
        let main = self.clock.progress();
        let side = self.side.as_mut().map_or_else(|| Progress::of_all([]), |side| side.clock.progress());
        let is_ready = side.loaded || !self.waits_for_load;
        let watermark = match (is_ready, self.aligned && !side.idle) {
            (false, _) => NO_TIME,
            (true, true) => main.watermark.min(side.watermark),
            (true, false) => main.watermark,
        };
        if self.aligned {
            self.merge(watermark, side.loaded)?;
        } else {
            self.handle_as_they_come(is_ready)?;
        }
        if is_ready {
            self.function.advance_to(watermark, self.aligned)?;
            self.function.fire_processing_timers()?;
            self.resume_at =
                self.resume_at.max(if watermark == END_OF_TIME { main.latest } else { watermark });
            self.set_alarm();
            self.wait.end();
            let is_full = self.records.len() + self.changes.len() > Brake::BUFFER_LIMIT;
            self.brake.set(if is_full { Braking::Ahead } else { Braking::Off });
        } else {
            self.hold_for_load();
        }

        if let Some(Side { announcer, .. }) = &mut self.side {
            let mut progress = main;
            progress.watermark = watermark;
            progress.idle &= is_ready && self.records.len() == 0;
            progress.loaded &= side.loaded && self.records.len() == 0;
            progress.finished &= side.finished;
            announcer.announce(progress);
        }
        Ok(())
    }

    fn prepare(&mut self, checkpoint: Checkpoint) -> Result {
        warn_if_lost(&self.context, checkpoint, self.waiting.len() + self.records.len());
        Ok(())
    }
}

impl<K: Data, T: Data, B: Data, U: 'static> Engine<K, T, B, U> {
    fn handle_as_they_come(&mut self, is_ready: bool) -> Result {
        self.function.setup.broadcast.expire(time::now());
        let changes = self.side.iter().flat_map(|side| side.input.take()).flatten();
        changes.into_iter().try_for_each(|change| self.function.broadcast_element(change))?;
        let records = self.input.take().into_iter().flatten();
        if !is_ready {
            self.waiting.extend(records);
            return Ok(());
        }
        mem::take(&mut self.waiting)
            .into_iter()
            .chain(records)
            .try_for_each(|record| self.function.element(record))
    }

    fn merge(&mut self, watermark: Time, side_is_loaded: bool) -> Result {
        if let Some(side) = &mut self.side {
            for mut batch in side.input.take() {
                if !side.was_loaded {
                    // An initial history may come in any order, so none of it is late.
                    batch.iter_mut().for_each(|change| change.stamp.watermark = NO_TIME);
                }
                self.changes.push(batch);
            }
            side.was_loaded = side_is_loaded;
        }
        for batch in self.input.take() {
            if !batch.iter().all(|record| record.stamp.has_time()) {
                return Err(Error::settings(
                    "an aligned stream needs event time: give its source `event_time`",
                ));
            }
            self.records.push(batch);
        }

        while let Some(time) = self.records.next_time().into_iter().chain(self.changes.next_time()).min() {
            if time > watermark {
                break;
            }
            self.function.advance_to(time - 1, true)?;
            self.function.setup.broadcast.expire(time);
            if let Some(change) = self.changes.pop_due(time) {
                self.function.broadcast_element(change)?;
            } else if let Some(record) = self.records.pop_due(time) {
                self.function.element(record)?;
            }
        }
        Ok(())
    }

    fn hold_for_load(&mut self) {
        self.brake.set(Braking::All);
        self.wait.go_on(&self.context, "the broadcast side to load");
    }

    fn set_alarm(&self) {
        if let Some(due) = self.function.setup.keyed.processing_timers.next() {
            let delay = Duration::from_millis(due.saturating_sub(time::now()).max(0).unsigned_abs());
            Instant::now().checked_add(delay).into_iter().for_each(|moment| self.context.wake_at(moment));
        }
    }
}

/// A user's function with its state and its outputs.
struct Function<K, T, B, U> {
    handler: Box<dyn Handler<K, T, B, U>>,
    setup: Setup,
    key: KeySelector<T, K>,
    encoder: KeyEncoder,
    output: Outlet<Record<U>>,
    sides: SideOutlets,
    watermark: Time,
}

impl<K: Data, T, B, U: 'static> Function<K, T, B, U> {
    fn element(&mut self, Record { stamp, value }: Record<T>) -> Result {
        let key = (self.key)(&value);
        let encoded_key = &self.encoder.key(&key)?;
        let watermark = self.watermark.max(stamp.watermark);
        let base = ProcessContext { time: stamp.time, watermark, broadcast: &self.setup.broadcast };
        let mut context =
            KeyedContext { base, key: &key, encoded_key, store: &mut self.setup.keyed, domain: None };
        self.handler.element(
            value,
            &mut context,
            &mut Collector::new(&mut self.output.batch(), &self.sides, stamp),
        )
    }

    fn broadcast_element(&mut self, Record { stamp, value }: Record<B>) -> Result {
        let mut context = BroadcastContext { time: stamp.time, broadcast: &mut self.setup.broadcast };
        let mut output = self.output.batch();
        self.handler.broadcast_element(
            value,
            &mut context,
            &mut Collector::new(&mut output, &self.sides, stamp),
        )
    }

    /// Moves the watermark, and fires the timers on the way. `stepwise`, each sees the watermark at its own time,
    /// which does not depend on how far the watermark jumped.
    fn advance_to(&mut self, watermark: Time, stepwise: bool) -> Result {
        let watermark = self.watermark.max(watermark);
        while let Some((time, key)) = self.setup.keyed.event_timers.pop_due(watermark) {
            self.watermark = if stepwise { self.watermark.max(time) } else { watermark };
            if stepwise {
                self.setup.broadcast.expire(time);
            }
            self.timer(time, &key, TimeDomain::EventTime)?;
        }
        self.watermark = watermark;
        Ok(())
    }

    fn fire_processing_timers(&mut self) -> Result {
        let now = time::now();
        while let Some((time, key)) = self.setup.keyed.processing_timers.pop_due(now) {
            self.timer(time, &key, TimeDomain::ProcessingTime)?;
        }
        Ok(())
    }

    fn timer(&mut self, time: Time, encoded_key: &Key, domain: TimeDomain) -> Result {
        let stamp = Stamp::made_at(
            if domain == TimeDomain::EventTime { time } else { NO_TIME },
            encoded_key.stable_hash(),
        );
        let base =
            ProcessContext { time: stamp.time, watermark: self.watermark, broadcast: &self.setup.broadcast };
        let (key, store) = (&encoded_key.decode()?, &mut self.setup.keyed);
        let mut context = KeyedContext { base, key, encoded_key, store, domain: Some(domain) };
        self.handler.timer(
            time,
            &mut context,
            &mut Collector::new(&mut self.output.batch(), &self.sides, stamp),
        )
    }
}
