//! Worker 0's part: deciding when an epoch ends, and completing its checkpoint.
//!
//! One checkpoint is under way at a time: the barrier goes out, every worker saves its part, the manifest is
//! written, and every worker commits. A job without storage goes the same way at its end, saving nothing.

use std::mem;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Signal;
use super::conductor::Background;
use super::savepoints::{self, Orders};
use crate::rest::Order;
use crate::storage::Part;
use crate::time::tick;
use crate::{Context, Error, Result};

/// A point in a job at which all state is saved, and output up to which is then committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    id: u64,
    last: bool,
    saves_state: bool,
    is_savepoint: bool,
}

impl Checkpoint {
    /// Grows from one checkpoint to the next, within a [lineage](Context::lineage).
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Whether the job ends after this checkpoint, because its input has ended or it was asked to stop.
    pub fn is_last(&self) -> bool {
        self.last
    }

    /// Whether state is saved. In a job that takes no checkpoints, it is only for a savepoint.
    pub fn saves_state(&self) -> bool {
        self.saves_state
    }

    /// Whether a savepoint was ordered of it. Another job may start from that while this one goes on.
    pub fn is_savepoint(&self) -> bool {
        self.is_savepoint
    }
}

pub(super) struct Coordinator {
    context: Context,
    next_id: u64,
    /// The first checkpoint falls at once, to pin down where sources started.
    due: Instant,
    stop_wanted: bool,
    /// The checkpoint under way. The last one stays here.
    current: Option<Checkpoint>,
    orders: Orders,
    /// The savepoints to be made of the checkpoint under way.
    copies: Vec<Order>,
    parts: Vec<Option<Part>>,
    manifest: Option<Background<()>>,
}

impl Coordinator {
    pub(super) fn new(context: Context) -> Self {
        let next_id = context.control().process.start.next_checkpoint;
        context.control().process.handle.desk().wake_on_orders(context.waker());
        Self {
            context,
            next_id,
            due: Instant::now(),
            stop_wanted: false,
            current: None,
            orders: Orders::default(),
            copies: Vec::new(),
            parts: Vec::new(),
            manifest: None,
        }
    }

    pub(super) fn heed(&mut self, signal: Signal) -> Result {
        match signal {
            Signal::CheckpointWanted => self.due = Instant::now(),
            Signal::StopWanted => self.stop_wanted = true,
            Signal::Saved(part) => {
                self.parts.push(
                    part.map(|part| serde_json::from_slice(&part)).transpose().map_err(Error::settings)?,
                );
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn run(&mut self) -> Result {
        if let Some(checkpoint) = self.current.filter(|_| self.parts.len() == self.context.workers()) {
            self.write_manifest(checkpoint)?;
        }
        if let Some(outcome) = Background::take_if_done(&mut self.manifest) {
            outcome?;
            self.complete();
        }
        self.stop_wanted |= self.orders.receive(self.context.control());
        if self.current.is_none() {
            self.begin_if_due();
        }
        Ok(())
    }

    fn begin_if_due(&mut self) {
        let (control, now, saving) =
            (self.context.control(), Instant::now(), self.context.checkpoints_enabled());
        let last = self.stop_wanted || !control.has_unfinished_sinks();
        self.copies = self.orders.take_due(last);
        let is_ordered = !self.copies.is_empty();
        if last || is_ordered || (saving && self.due <= now) || tick::epoch_is_old(control.open_tick()) {
            let checkpoint = Checkpoint {
                id: self.next_id,
                last,
                saves_state: saving || is_ordered,
                is_savepoint: is_ordered,
            };
            savepoints::tell_begun(&control.process, checkpoint, &self.copies);
            self.next_id += 1;
            self.due = now + control.process.settings.checkpoint_interval;
            self.current = Some(checkpoint);
            control.send(Signal::Barrier(checkpoint));
        } else if saving {
            self.context.wake_at(self.due);
        }
    }

    fn write_manifest(&mut self, checkpoint: Checkpoint) -> Result {
        let parts: Vec<_> = mem::take(&mut self.parts).into_iter().flatten().collect();
        if !checkpoint.saves_state {
            self.complete();
            return Ok(());
        }
        let copies = mem::take(&mut self.copies);
        let is_stop = checkpoint.last && self.stop_wanted && copies.is_empty();
        self.manifest = Some(Background::start(&self.context, move |process| {
            let completed = process.storage.complete(checkpoint.id, parts)?;
            let (location, total, written) =
                (&completed.location, completed.total_bytes, completed.written_bytes);
            tracing::debug!("checkpoint {location} holds {total} bytes, of which {written} are new");
            if let Some(folder) = process.settings.savepoint_dir.as_ref().filter(|_| is_stop) {
                let savepoint = process.storage.savepoint(&completed, folder)?;
                tracing::info!("saved the stopped job to {savepoint}");
            }
            savepoints::fulfil(process, &completed, copies)
        })?);
        Ok(())
    }

    fn complete(&mut self) {
        self.context.control().send(Signal::Completed);
        self.current = self.current.filter(Checkpoint::is_last);
    }
}
