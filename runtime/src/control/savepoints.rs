//! Savepoints that are ordered while a job runs. Each is a copy of the next checkpoint.

use std::collections::BTreeMap;

use super::{Checkpoint, Control, Signal};
use crate::process::Process;
use crate::rest::{CheckpointFacts, Event, Order, Then};
use crate::storage::{Completed, Shard};
use crate::{KeyGroups, Result, time};

/// The orders that wait for a checkpoint.
#[derive(Default)]
pub(super) struct Orders(Vec<Order>);

impl Orders {
    /// Takes in the orders that have come, and says whether the job must stop now.
    pub(super) fn receive(&mut self, control: &Control) -> bool {
        let new = control.process.handle.desk().take_orders();
        if new.iter().any(|order| order.then == Then::Drain) {
            control.send(Signal::Drain);
        }
        let stops = new.iter().any(|order| matches!(order.then, Then::Stop | Then::Cancel));
        self.0.extend(new);
        stops
    }

    /// Takes those that a checkpoint which begins now would serve.
    pub(super) fn take_due(&mut self, is_last: bool) -> Vec<Order> {
        self.0.extract_if(.., |order| is_last || order.then == Then::Continue).collect()
    }
}

pub(super) fn tell_begun(process: &Process, checkpoint: Checkpoint, orders: &[Order]) {
    if checkpoint.saves_state() {
        let (id, is_savepoint) = (checkpoint.id(), !orders.is_empty());
        process.handle.desk().tell(Event::CheckpointBegan { id, time: time::now(), is_savepoint });
    }
}

/// Copies a checkpoint for each order, and reports on all. A failed copy fails only a job that was to end with it.
pub(super) fn fulfil(process: &Process, completed: &Completed, orders: Vec<Order>) -> Result {
    let (desk, mut location, mut result) = (process.handle.desk(), completed.location.clone(), Ok(()));
    for Order { trigger, folder, then } in orders {
        let saved = process.storage.savepoint(completed, &folder);
        let outcome = saved.as_ref().map(Clone::clone).map_err(ToString::to_string);
        desk.tell(Event::Savepoint { trigger, outcome });
        match saved {
            Ok(savepoint) => {
                tracing::info!("saved the job to {savepoint}");
                location = savepoint;
            }
            Err(error) if then == Then::Continue => tracing::warn!("the savepoint failed: {error}"),
            Err(error) => result = Err(error),
        }
    }
    desk.tell(Event::CheckpointCompleted(CheckpointFacts {
        time: time::now(),
        location,
        total_bytes: completed.total_bytes,
        written_bytes: completed.written_bytes,
        states: state_sizes(process, completed),
    }));
    result
}

fn state_sizes(process: &Process, completed: &Completed) -> BTreeMap<String, Vec<u64>> {
    let settings = &process.settings;
    let (groups, workers) = (KeyGroups::new(settings.key_groups), settings.workers * settings.processes());
    let mut sizes = BTreeMap::<_, Vec<_>>::new();
    for (state, shard, length) in completed.sections() {
        let worker = match shard {
            Shard::KeyGroup(group) => groups.owner(group, workers),
            Shard::Worker(worker) => worker as usize,
            Shard::Segment(_) => 0,
        };
        sizes.entry(&state.operator).or_insert_with(|| vec![0; workers])[worker] += length;
    }
    sizes.into_iter().map(|(operator, sizes)| (operator.clone(), sizes)).collect()
}
