//! What becomes of the events that come too late for velocity rules.

use std::sync::{Arc, Mutex, PoisonError};

use flott_operators::OutputTag;
use flott_operators::formats::Row;
use flott_runtime::{Context, Counter, Reject, SideOutlets, Stamp, Time};

const LATE_NAME: &str = "late for velocity rules";

/// The side output with those events. If the job does not read it, they are counted and warned of.
pub(crate) const LATE: OutputTag<Reject> = OutputTag::new(LATE_NAME);

pub(super) struct LateEvents {
    sides: SideOutlets,
    max_delay: Time,
    counter: Counter,
    dropped: Arc<Mutex<Dropped>>,
}

/// What all workers of a process have dropped.
struct Dropped {
    count: u64,
    /// The `--max-delay` that would have kept those which any would have.
    delay_needed: Time,
    running_workers: usize,
}

impl LateEvents {
    pub(super) fn new(context: &Context, sides: SideOutlets, max_delay: Time) -> Self {
        let running_workers = context.workers() / context.processes();
        let dropped =
            context.per_process(|| Mutex::new(Dropped { count: 0, delay_needed: 0, running_workers }));
        Self { sides, max_delay, counter: context.counter("numLateRecordsDropped"), dropped }
    }

    #[cold]
    pub(super) fn set_aside(&self, stamp: Stamp, event: &Row) {
        let behind = (stamp.time <= stamp.watermark).then(|| stamp.watermark.saturating_sub(stamp.time));
        let needed = behind.map(|behind| behind.saturating_add(self.max_delay).saturating_add(1));
        let cause = match needed {
            Some(needed) => format!("--max-delay {needed}ms would have kept it"),
            None => "time had moved past it, after --idle-timeout, in other files or at an earlier run's end"
                .into(),
        };
        let reason = format!("the event is too late for velocity rules; {cause}");
        let reject = Reject { reason, source: event.origin().to_string(), raw: event.raw().to_owned() };
        if let Err(Reject { reason, source, .. }) = self.sides.push(LATE_NAME, stamp, reject) {
            let mut dropped = self.dropped.lock().unwrap_or_else(PoisonError::into_inner);
            if dropped.count == 0 {
                tracing::warn!("{source}: {reason}");
            }
            dropped.count += 1;
            dropped.delay_needed = dropped.delay_needed.max(needed.unwrap_or(0));
            self.counter.add(1);
        }
    }

    /// Says that this worker has ended. The last one sums up.
    pub(super) fn finish(&self) {
        let mut dropped = self.dropped.lock().unwrap_or_else(PoisonError::into_inner);
        dropped.running_workers -= 1;
        if let Dropped { running_workers: 0, count: count @ 2.., delay_needed: needed @ 1.. } = *dropped {
            tracing::warn!(
                "{count} events were too late for velocity rules; they need --max-delay {needed}ms"
            );
        }
    }
}
