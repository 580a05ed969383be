//! A source together with how it is to be read.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::Serialize;

use super::Source;
use crate::Time;

/// Where a record was read and what it looked like there, for a [`Reject`](crate::Reject).
pub(super) type Describe<T> = Box<dyn Fn(&T) -> (String, String)>;

pub(super) type Extract<T> = Box<dyn FnMut(&T) -> Result<Time, String>>;

/// How to find the event time of a source's records, and how its watermarks follow from that.
pub struct EventTime<T> {
    pub(super) extract: Extract<T>,
    pub(super) describe: Option<Describe<T>>,
    pub(super) max_delay: Duration,
    pub(super) max_ahead: Option<Duration>,
    pub(super) idle_timeout: Option<Duration>,
}

impl<T: Serialize> EventTime<T> {
    /// Event time as `time` gives it, with each partition's watermark `max_delay` behind its greatest time.
    pub fn new(mut time: impl FnMut(&T) -> Time + 'static, max_delay: Duration) -> Self {
        Self::fallible(move |record| Ok(time(record)), max_delay)
    }

    /// Like [`EventTime::new`], where `time` may instead say why a record has none. That record is rejected.
    pub fn fallible(time: impl FnMut(&T) -> Result<Time, String> + 'static, max_delay: Duration) -> Self {
        Self {
            extract: Box::new(time),
            describe: None,
            max_delay,
            max_ahead: Some(Duration::from_secs(3600)),
            idle_timeout: Some(Duration::from_secs(10)),
        }
    }

    /// Rejects records dated further than this past the wall clock, before they can move a watermark and so make
    /// all others late. The default is an hour.
    pub fn max_ahead(self, max_ahead: Option<Duration>) -> Self {
        Self { max_ahead, ..self }
    }

    /// How long a caught-up partition must be quiet before it stops holding time back. The default is 10 seconds.
    pub fn idle_timeout(self, idle_timeout: Option<Duration>) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Gives the `source` and the `raw` text of a rejected record. The default is its partition and offset, and
    /// the record as JSON.
    pub fn describe_rejects(self, describe: impl Fn(&T) -> (String, String) + 'static) -> Self {
        Self { describe: Some(Box::new(describe)), ..self }
    }
}

/// A [`Source`] with its settings. See [`IntoInput`].
pub struct Input<S: Source> {
    pub(super) source: S,
    pub(super) event_time: Option<EventTime<S::Record>>,
    pub(super) clock_lag: Duration,
    pub(super) rate: Option<NonZeroU64>,
}

/// The settings that any source can be given.
pub trait IntoInput: Sized {
    /// The source itself.
    type Source: Source;

    /// The source, with the settings so far.
    fn into_input(self) -> Input<Self::Source>;

    /// Gives records the event time `time`, and watermarks that trail it by `max_delay`.
    fn event_time(
        self,
        time: impl FnMut(&<Self::Source as Source>::Record) -> Time + 'static,
        max_delay: Duration,
    ) -> Input<Self::Source> {
        self.with_event_time(EventTime::new(time, max_delay))
    }

    /// Gives records an event time, with every detail open to choice.
    fn with_event_time(self, event_time: EventTime<<Self::Source as Source>::Record>) -> Input<Self::Source> {
        Input { event_time: Some(event_time), ..self.into_input() }
    }

    /// For a source with no event time and no clock of its own, such as a topic of rules: how far its watermark
    /// trails the wall clock while it is caught up. The default is 5 seconds.
    fn clock_lag(self, clock_lag: Duration) -> Input<Self::Source> {
        Input { clock_lag, ..self.into_input() }
    }

    /// Reads at most this many records a second over the whole job, evenly paced.
    fn rate(self, records_per_second: NonZeroU64) -> Input<Self::Source> {
        Input { rate: Some(records_per_second), ..self.into_input() }
    }
}

impl<S: Source> IntoInput for S {
    type Source = S;

    fn into_input(self) -> Input<S> {
        Input { source: self, event_time: None, clock_lag: Duration::from_secs(5), rate: None }
    }
}

impl<S: Source> IntoInput for Input<S> {
    type Source = S;

    fn into_input(self) -> Self {
        self
    }
}
