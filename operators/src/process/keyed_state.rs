//! State that a function keeps for each key.

use std::marker::PhantomData;

use flott_runtime::{Data, KeyedState, Result, States};

use super::KeyedContext;
use super::setup::Slot;

/// A handle on one value for each key. Every method acts on the key of the context that it is given.
pub struct ValueState<V> {
    slot: usize,
    values: PhantomData<V>,
}

impl<V: Data> ValueState<V> {
    pub(super) fn new(slot: usize) -> Self {
        Self { slot, values: PhantomData }
    }

    /// The value, if the key has one.
    pub fn value<'c, K>(&self, context: &'c KeyedContext<'_, K>) -> Option<&'c V> {
        context.store.slots.get::<KeyedState<V>>(self.slot).get(context.encoded_key)
    }

    /// The value, to be changed in place. A key that has none gets the default.
    pub fn value_or_default<'c, K>(&self, context: &'c mut KeyedContext<'_, K>) -> &'c mut V
    where
        V: Default,
    {
        context
            .store
            .slots
            .get_mut::<KeyedState<V>>(self.slot)
            .get_or_insert_with(context.encoded_key, V::default)
    }

    /// Sets the value.
    pub fn update<K>(&self, context: &mut KeyedContext<'_, K>, value: V) {
        context.store.slots.get_mut::<KeyedState<V>>(self.slot).insert(context.encoded_key, value);
    }

    /// Removes the value, and gives it.
    pub fn clear<K>(&self, context: &mut KeyedContext<'_, K>) -> Option<V> {
        context.store.slots.get_mut::<KeyedState<V>>(self.slot).remove(context.encoded_key)
    }
}

impl<V: Data> Slot for KeyedState<V> {
    fn states(&mut self, name: &str, states: &mut States<'_>) -> Result {
        states.keyed(name, self)
    }
}
