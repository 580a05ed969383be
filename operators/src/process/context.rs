//! What a function can see and do while it handles one record or timer.

use std::ops::Deref;

use flott_runtime::time::{self, NO_TIME};
use flott_runtime::{Key, Time};

use super::setup::{KeyedStore, Slots};

/// What every function knows about the record that it is handling. Broadcast state is read through it.
pub struct ProcessContext<'a> {
    pub(super) time: Time,
    pub(super) watermark: Time,
    pub(super) broadcast: &'a Slots,
}

impl ProcessContext<'_> {
    /// The event time of the record or event-time timer, if it has one.
    pub fn timestamp(&self) -> Option<Time> {
        Some(self.time).filter(|time| *time != NO_TIME)
    }

    /// The watermark. A record is late if its time is this or less.
    pub fn current_watermark(&self) -> Time {
        self.watermark
    }

    /// The wall clock.
    pub fn current_processing_time(&self) -> Time {
        time::now()
    }
}

/// Which clock a timer follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeDomain {
    /// The watermark.
    EventTime,
    /// The wall clock.
    ProcessingTime,
}

/// A [`ProcessContext`] with the current key, and so with that key's state and timers.
pub struct KeyedContext<'a, K> {
    pub(super) base: ProcessContext<'a>,
    pub(super) key: &'a K,
    pub(super) encoded_key: &'a Key,
    pub(super) store: &'a mut KeyedStore,
    pub(super) domain: Option<TimeDomain>,
}

impl<'a, K> Deref for KeyedContext<'a, K> {
    type Target = ProcessContext<'a>;

    fn deref(&self) -> &Self::Target {
        &self.base
    }
}

impl<'a, K> KeyedContext<'a, K> {
    /// The key of the record or timer.
    pub fn current_key(&self) -> &'a K {
        self.key
    }

    /// In `on_timer`, which kind of timer has fired.
    pub fn time_domain(&self) -> Option<TimeDomain> {
        self.domain
    }

    /// Has `on_timer` called for this key once the watermark reaches `time`. A key has one timer for each time.
    pub fn register_event_time_timer(&mut self, time: Time) {
        self.store.event_timers.register(time, self.encoded_key);
    }

    /// Deletes this key's event-time timer for `time`, if there is one.
    pub fn delete_event_time_timer(&mut self, time: Time) {
        self.store.event_timers.delete(time, self.encoded_key);
    }

    /// Has `on_timer` called for this key once the wall clock reaches `time`, unless the job has finished by then.
    pub fn register_processing_time_timer(&mut self, time: Time) {
        self.store.processing_timers.register(time, self.encoded_key);
    }

    /// Deletes this key's processing-time timer for `time`, if there is one.
    pub fn delete_processing_time_timer(&mut self, time: Time) {
        self.store.processing_timers.delete(time, self.encoded_key);
    }
}

/// The context of a broadcast element, through which broadcast state is written.
pub struct BroadcastContext<'a> {
    pub(super) time: Time,
    pub(super) broadcast: &'a mut Slots,
}

impl BroadcastContext<'_> {
    /// The event time of the element, if it has one. For a change to a table, that is when it was committed.
    pub fn timestamp(&self) -> Option<Time> {
        Some(self.time).filter(|time| *time != NO_TIME)
    }
}
