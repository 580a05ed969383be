//! How long keyed state lives.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use flott_runtime::Time;
use flott_runtime::time::{self, NO_TIME};
use serde::{Deserialize, Serialize};

/// The name of a keyed state, and how long its values live. A `&str` stands for one whose values never expire.
#[derive(Clone, Debug)]
#[must_use]
pub struct StateDescriptor {
    pub(in crate::process) name: String,
    pub(super) lifetime: Lifetime,
}

impl StateDescriptor {
    /// State that is saved under `name`, which must be unique in the function.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), lifetime: Lifetime { ttl: None, renews_on_read: false, now: NO_TIME } }
    }

    /// Has each value expire `ttl` of processing time after it was last written. The elements of a list and the
    /// entries of a map expire one by one. What has expired is never returned, and its memory is freed within a
    /// quarter of `ttl`, even if its key never comes again.
    ///
    /// A restored job may set, change or drop the TTL: it then applies to the restored values too.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.lifetime.ttl = Some(time::millis(ttl));
        self
    }

    /// Has reading a value renew it too, like Flink's `OnReadAndWrite`.
    pub fn update_ttl_on_read(mut self) -> Self {
        self.lifetime.renews_on_read = true;
        self
    }
}

impl From<&str> for StateDescriptor {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// A value, with when it was last renewed.
#[derive(Serialize, Deserialize)]
pub(in crate::process) struct Aged<V> {
    pub(in crate::process) value: V,
    /// Atomic only so that a read, through a shared reference, can renew it.
    renewed: AtomicI64,
}

impl<V: Clone> Clone for Aged<V> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), renewed: self.renewed.load(Relaxed).into() }
    }
}

/// A state's TTL, and the time by which it is judged.
#[derive(Clone, Copy, Debug)]
pub(in crate::process) struct Lifetime {
    pub(super) ttl: Option<Time>,
    renews_on_read: bool,
    pub(super) now: Time,
}

impl Lifetime {
    #[inline]
    pub(super) fn fresh<V>(self, value: V) -> Aged<V> {
        Aged { value, renewed: self.now.into() }
    }

    #[inline]
    pub(super) fn is_alive<V>(self, aged: &Aged<V>) -> bool {
        self.ttl.is_none_or(|ttl| aged.renewed.load(Relaxed).saturating_add(ttl) > self.now)
    }

    /// The value unless it has expired, as a function reads it.
    #[inline]
    pub(super) fn read<V>(self, aged: &Aged<V>) -> Option<&V> {
        let aged = Some(aged).filter(|aged| self.is_alive(aged))?;
        if self.renews_on_read {
            aged.renewed.store(self.now, Relaxed);
        }
        Some(&aged.value)
    }

    /// The value to be changed, made anew by `initial` if it has expired.
    #[inline]
    pub(super) fn write<V>(self, aged: &mut Aged<V>, initial: impl FnOnce() -> V) -> &mut V {
        if !self.is_alive(aged) {
            aged.value = initial();
        }
        *aged.renewed.get_mut() = self.now;
        &mut aged.value
    }

    #[inline]
    pub(super) fn take<V>(self, aged: Aged<V>) -> Option<V> {
        self.is_alive(&aged).then_some(aged.value)
    }
}
