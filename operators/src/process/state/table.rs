//! What all kinds of keyed state share: a table by key, which is swept of what has expired.

use std::marker::PhantomData;

use flott_runtime::time::NO_TIME;
use flott_runtime::{Data, Key, KeyedState, Result, States, Time};

use super::ttl::Lifetime;
use super::{Slot, Slots, StateDescriptor};
use crate::KeyedContext;

/// A value is looked at about this often in its life, so sweeping adds a constant to the cost of a write.
const SWEEPS_PER_TTL: Time = 4;

/// What one key has in one state.
pub(in crate::process) trait Content: Data {
    /// Drops what has expired, and says whether anything is left.
    fn purge(&mut self, lifetime: Lifetime) -> bool;

    /// Whether anything has not expired.
    fn is_alive(&self, lifetime: Lifetime) -> bool;

    /// How many values it holds.
    fn entries(&self) -> usize;
}

pub(in crate::process) struct Table<C> {
    contents: KeyedState<C>,
    lifetime: Lifetime,
    next_sweep: Time,
}

impl<C: Content> Table<C> {
    /// A copy of what `key` has that has not expired. It renews nothing.
    pub(in crate::process) fn peek(&self, key: &Key) -> Option<C> {
        let mut content = self.contents.get(key)?.clone();
        content.purge(self.lifetime).then_some(content)
    }

    fn sweep(&mut self) {
        if let Some(ttl) = self.lifetime.ttl {
            self.contents.retain(|_, content| content.purge(self.lifetime));
            self.next_sweep = self.lifetime.now.saturating_add((ttl / SWEEPS_PER_TTL).max(1));
        }
    }
}

impl<C: Content> Slot for Table<C> {
    fn states(&mut self, name: &str, states: &mut States<'_>) -> Result {
        if !states.is_restoring() {
            self.sweep();
        }
        states.keyed(name, &mut self.contents)
    }

    fn pass_time(&mut self, now: Time) {
        self.lifetime.now = self.lifetime.now.max(now);
        if self.next_sweep <= now {
            self.sweep();
        }
    }

    fn next_cleanup(&self) -> Option<Time> {
        self.lifetime.ttl.filter(|_| !self.contents.is_empty()).map(|_| self.next_sweep)
    }

    fn keys(&self) -> Vec<Key> {
        let alive = self.contents.iter().filter(|(_, content)| content.is_alive(self.lifetime));
        alive.map(|(key, _)| key.clone()).collect()
    }

    fn keyed_entries(&self) -> usize {
        self.contents.iter().map(|(_, content)| content.entries()).sum()
    }
}

/// A handle on keyed state of any kind, for
/// [`apply_to_keyed_state`](crate::KeyedBroadcastContext::apply_to_keyed_state).
pub trait KeyedStateHandle {
    #[doc(hidden)]
    fn slot(&self) -> SlotIndex;
}

/// Cannot be named outside this crate, which seals [`KeyedStateHandle`].
pub struct SlotIndex(pub(in crate::process) usize);

/// Finds the current key's content in a [`Table`].
pub(super) struct Handle<C> {
    slot: usize,
    content: PhantomData<C>,
}

impl<C: Content> Handle<C> {
    pub(super) fn declare(slots: &mut Slots, StateDescriptor { name, lifetime }: StateDescriptor) -> Self {
        let table = Table { contents: KeyedState::<C>::default(), lifetime, next_sweep: NO_TIME };
        Self { slot: slots.add(&name, table), content: PhantomData }
    }

    pub(super) fn slot(&self) -> SlotIndex {
        SlotIndex(self.slot)
    }

    #[inline]
    pub(super) fn get<'c, K>(&self, context: &'c KeyedContext<'_, K>) -> (Option<&'c C>, Lifetime) {
        let table = context.store.slots.get::<Table<C>>(self.slot);
        (table.contents.get(context.encoded_key), table.lifetime)
    }

    /// The table and the key in it, to make a change.
    #[inline]
    pub(super) fn open<'c, K>(
        &self,
        context: &'c mut KeyedContext<'_, K>,
    ) -> (&'c mut KeyedState<C>, &'c Key, Lifetime) {
        let table = context.store.slots.get_mut::<Table<C>>(self.slot);
        (&mut table.contents, context.encoded_key, table.lifetime)
    }

    pub(super) fn remove<K>(&self, context: &mut KeyedContext<'_, K>) -> (Option<C>, Lifetime) {
        let (contents, key, lifetime) = self.open(context);
        (contents.remove(key), lifetime)
    }
}
