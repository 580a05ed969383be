//! What keeps the workers in step: which tick is open, which sources must pause, and when a checkpoint falls.
//!
//! Workers tell each other of these things by [`Signal`]s, which travel outside the ticks because they are what
//! makes ticks happen. Each worker's `conductor` acts on them, and worker 0's `coordinator` also runs checkpoints.

mod brake;
mod conductor;
mod coordinator;
mod savepoints;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timely::communication::Push;
use timely::scheduling::Activator;

pub(crate) use brake::Hold;
pub use brake::{Brake, Braking};
pub(crate) use conductor::Conductor;
pub use coordinator::Checkpoint;

use crate::pact::Parcel;
use crate::process::Process;
use crate::source::Pace;
use crate::storage::Section;
use crate::time::tick;
use crate::{Tick, Time};

/// What one worker tells all. One sender's signals arrive in order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// The sender's sources have moved on to this tick, and all others should follow.
    Tick(Tick),
    /// The sender's instance of an operator changed what it asks of the sources.
    Hold {
        node: usize,
        hold: Option<Hold>,
    },
    /// A rate-limited source emitted this many records in the sender's process.
    Spent {
        node: usize,
        records: usize,
    },
    CheckpointWanted,
    StopWanted,
    /// From worker 0: every source ends as if its input had.
    Drain,
    /// From worker 0: the epoch ends here, with this checkpoint.
    Barrier(Checkpoint),
    /// The sender's state is in storage, as this part (in JSON) describes, or the job saves none.
    Saved(Option<Vec<u8>>),
    /// From worker 0: the checkpoint is durable.
    Completed,
}

/// One worker's view of the job. Its operators share it.
pub(crate) struct Control {
    pub(crate) process: Arc<Process>,
    pub(crate) worker: usize,
    outbox: RefCell<Box<dyn Push<Parcel>>>,
    conductor: Activator,
    /// The tick in which this worker's sources emit.
    open: Cell<Tick>,
    /// The greatest tick that any worker has announced. It may lie in an epoch that has not begun here.
    heard: Cell<Tick>,
    /// Every operator on every worker has closed the ticks before this one.
    closed: Cell<Tick>,
    sources: RefCell<Vec<Activator>>,
    awaiting_closed: RefCell<Vec<Activator>>,
    /// By the operator and the worker that ask for it.
    holds: RefCell<HashMap<(usize, usize), Hold>>,
    /// The sources of every table and broadcast side that records wait for.
    awaited_sources: RefCell<HashSet<usize>>,
    paces: RefCell<HashMap<usize, Arc<Pace>>>,
    /// The checkpoint that ended the last epoch.
    checkpoint: Cell<Option<Checkpoint>>,
    /// What each operator that has passed that checkpoint saved.
    snapshots: RefCell<Vec<Vec<Section>>>,
    unfinished_sinks: Cell<usize>,
    draining: Cell<bool>,
    ended: Cell<bool>,
}

impl Control {
    pub(crate) fn new(
        process: Arc<Process>,
        worker: usize,
        outbox: Box<dyn Push<Parcel>>,
        conductor: Activator,
    ) -> Self {
        Self {
            process,
            worker,
            outbox: RefCell::new(outbox),
            conductor,
            open: Cell::default(),
            heard: Cell::default(),
            closed: Cell::default(),
            sources: RefCell::default(),
            awaiting_closed: RefCell::default(),
            holds: RefCell::default(),
            awaited_sources: RefCell::default(),
            paces: RefCell::default(),
            checkpoint: Cell::default(),
            snapshots: RefCell::default(),
            unfinished_sinks: Cell::default(),
            draining: Cell::default(),
            ended: Cell::default(),
        }
    }

    pub(crate) fn is_first_in_process(&self) -> bool {
        self.worker.is_multiple_of(self.process.settings.workers)
    }

    pub(crate) fn send(&self, signal: Signal) {
        let mut outbox = self.outbox.borrow_mut();
        outbox.send(Parcel::new(0, self.worker, signal));
        outbox.done();
    }

    pub(crate) fn open_tick(&self) -> Tick {
        self.open.get()
    }

    /// Ends the open tick, here and then everywhere.
    pub(crate) fn advance(&self) {
        if !self.is_stopping() {
            self.open.set(self.open.get() + 1);
            self.send(Signal::Tick(self.open.get()));
            self.wake_sources();
        }
    }

    /// Follows another worker to `tick`. A new epoch waits for its barrier, which says what the checkpoint is.
    fn follow(&self, tick: Tick) {
        let heard = self.heard.get().max(tick);
        self.heard.set(heard);
        let reachable = if heard < tick::next_epoch(self.open.get()) { heard } else { self.open.get() };
        if reachable > self.open.get() {
            self.open.set(reachable);
            self.wake_sources();
        }
    }

    fn begin_epoch(&self, checkpoint: Checkpoint) {
        self.checkpoint.set(Some(checkpoint));
        self.open.set(tick::next_epoch(self.open.get()));
        self.follow(0);
        self.wake_sources();
    }

    /// The checkpoint at the end of the epoch that an operator is leaving.
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        self.checkpoint
            .get()
            .expect("this worker's sources hold every frontier in the epoch until its barrier")
    }

    pub(crate) fn hand_in(&self, sections: Vec<Section>) {
        self.snapshots.borrow_mut().push(sections);
        self.conductor.activate();
    }

    /// Whether the last epoch is over, so that nothing more may be emitted.
    pub(crate) fn is_stopping(&self) -> bool {
        self.checkpoint.get().is_some_and(|checkpoint| checkpoint.is_last())
    }

    fn drain(&self) {
        self.draining.set(true);
        self.wake_sources();
    }

    /// Whether a drain ends `source` now. One that records wait for must first be loaded.
    pub(crate) fn must_end(&self, source: usize, is_loaded: bool) -> bool {
        self.draining.get() && (is_loaded || !self.awaited_sources.borrow().contains(&source))
    }

    /// Whether the last checkpoint is committed too, so that operators can let go of their capabilities.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended.get()
    }

    /// Whether all operators everywhere have closed the ticks before `tick`. If not, `waiter` is activated when
    /// it is worth asking again.
    pub(crate) fn all_closed_before(&self, tick: Tick, waiter: &Activator) -> bool {
        let closed = self.closed.get() >= tick;
        if !closed {
            self.awaiting_closed.borrow_mut().push(waiter.clone());
        }
        closed
    }

    fn set_closed(&self, closed: Tick) {
        if self.closed.replace(closed) != closed {
            mem::take(&mut *self.awaiting_closed.borrow_mut()).iter().for_each(Activator::activate);
        }
    }

    pub(crate) fn add_source(&self, activator: Activator) {
        self.sources.borrow_mut().push(activator);
    }

    pub(crate) fn add_pace(&self, node: usize, pace: Arc<Pace>) {
        self.paces.borrow_mut().insert(node, pace);
    }

    fn wake_sources(&self) {
        self.sources.borrow().iter().for_each(Activator::activate);
    }

    fn set_hold(&self, node: usize, worker: usize, hold: Option<Hold>) {
        match hold {
            Some(hold) => self.holds.borrow_mut().insert((node, worker), hold),
            None => self.holds.borrow_mut().remove(&(node, worker)),
        };
        self.wake_sources();
    }

    /// The partitions of `source` must pause if their watermark is this or more.
    pub(crate) fn pause_from(&self, source: usize) -> Option<Time> {
        self.holds.borrow().values().filter(|hold| hold.sources.contains(&source)).map(|hold| hold.from).min()
    }

    pub(crate) fn add_sink(&self) {
        self.unfinished_sinks.set(self.unfinished_sinks.get() + 1);
    }

    pub(crate) fn has_unfinished_sinks(&self) -> bool {
        self.unfinished_sinks.get() > 0
    }

    pub(crate) fn sink_finished(&self) {
        self.unfinished_sinks.set(self.unfinished_sinks.get() - 1);
        self.conductor.activate();
    }
}
