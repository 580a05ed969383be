//! How an operator's time divides into busy, back-pressured and idle.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::lock;

/// A stopwatch with three hands. It is touched once per activation, never per record.
#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<State>>);

struct State {
    busy: bool,
    /// Whether the operator has work that it cannot do yet.
    held: bool,
    since: Instant,
    times: Times,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Times {
    pub(crate) busy: Duration,
    pub(crate) held: Duration,
    pub(crate) idle: Duration,
}

/// Counts as an operator's [busy time](crate::Context::busy) for as long as it lives.
#[must_use = "the time ends when this is dropped"]
pub struct Busy(Activity);

impl Activity {
    pub(super) fn new() -> Self {
        let state = State { busy: false, held: false, since: Instant::now(), times: Times::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub(crate) fn busy(&self) -> Busy {
        self.change(|state| state.busy = true);
        Busy(self.clone())
    }

    /// The operator gets its turn, and must say anew if it is held back.
    pub(crate) fn turn(&self) -> Busy {
        self.change(|state| (state.busy, state.held) = (true, false));
        Busy(self.clone())
    }

    /// Until its next turn, the operator is back-pressured and not idle.
    pub(crate) fn hold(&self) {
        self.change(|state| state.held = true);
    }

    /// The times up to this moment, so that an operator which never returns shows as busy.
    pub(super) fn times(&self) -> Times {
        self.change(|state| state.times)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *lock(&self.0);
        let now = Instant::now();
        let hand = match (state.busy, state.held) {
            (true, _) => &mut state.times.busy,
            (false, true) => &mut state.times.held,
            (false, false) => &mut state.times.idle,
        };
        *hand += now - std::mem::replace(&mut state.since, now);
        change(state)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.change(|state| state.busy = false);
    }
}
