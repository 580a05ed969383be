//! A running job, as other threads of its process see it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

use crate::metrics::Metrics;
use crate::rest::Desk;
use crate::{Error, lock};

/// Watches and stops a job from any thread.
#[derive(Clone, Default)]
pub struct JobHandle(Arc<Inner>);

#[derive(Default)]
struct Inner {
    metrics: Metrics,
    desk: Desk,
    stop_wanted: AtomicBool,
    failed: AtomicBool,
    /// The first error. Those after it are its consequences.
    error: Mutex<Option<Error>>,
    watchers: Mutex<Vec<Thread>>,
}

impl JobHandle {
    /// Asks the whole job to stop: it reads no more, takes a last checkpoint, commits its output, and ends.
    pub fn stop(&self) {
        self.0.stop_wanted.store(true, Ordering::Release);
        self.wake_watchers();
    }

    /// Ends the whole job at once, with no last checkpoint. Output that is not committed yet never will be.
    pub fn cancel(&self) {
        self.fail(Error::Cancelled);
        self.stop();
    }

    /// The sum of this process's [counters](crate::Context::counter) called `name`, or of such gauges above zero.
    pub fn total(&self, name: &str) -> u64 {
        self.0.metrics.total(name)
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    pub(crate) fn desk(&self) -> &Desk {
        &self.0.desk
    }

    pub(crate) fn stop_is_wanted(&self) -> bool {
        self.0.stop_wanted.load(Ordering::Acquire)
    }

    pub(crate) fn fail(&self, error: Error) {
        lock(&self.0.error).get_or_insert(error);
        self.0.failed.store(true, Ordering::Release);
        self.wake_watchers();
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.0.failed.load(Ordering::Acquire)
    }

    pub(crate) fn take_error(&self) -> Option<Error> {
        lock(&self.0.error).take()
    }

    /// Has the current thread unparked whenever the job fails or is asked to stop.
    pub(crate) fn watch(&self) {
        lock(&self.0.watchers).push(thread::current());
    }

    pub(crate) fn wake_watchers(&self) {
        lock(&self.0.watchers).iter().for_each(Thread::unpark);
    }
}
