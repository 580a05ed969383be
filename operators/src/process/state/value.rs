//! One value for each key.

use flott_runtime::Data;

use super::table::Handle;
use super::ttl::Lifetime;
use super::{Aged, Content, KeyedStateHandle, SlotIndex, Slots, StateDescriptor};
use crate::KeyedContext;

/// A handle on one value for each key. Every method acts on the key of the context that it is given.
pub struct ValueState<V>(Handle<Aged<V>>);

impl<V: Data> ValueState<V> {
    pub(in crate::process) fn declare(slots: &mut Slots, descriptor: StateDescriptor) -> Self {
        Self(Handle::declare(slots, descriptor))
    }

    /// The value, if the key has one.
    #[inline]
    pub fn value<'c, K>(&self, context: &'c KeyedContext<'_, K>) -> Option<&'c V> {
        let (aged, lifetime) = self.0.get(context);
        lifetime.read(aged?)
    }

    /// The value, to be changed in place. A key that has none gets the default.
    #[inline]
    pub fn value_or_default<'c, K>(&self, context: &'c mut KeyedContext<'_, K>) -> &'c mut V
    where
        V: Default,
    {
        self.value_or_insert_with(context, V::default)
    }

    /// The value, to be changed in place. A key that has none gets what `initial` makes.
    #[inline]
    pub fn value_or_insert_with<'c, K>(
        &self,
        context: &'c mut KeyedContext<'_, K>,
        initial: impl Fn() -> V,
    ) -> &'c mut V {
        let (values, key, lifetime) = self.0.open(context);
        lifetime.write(values.get_or_insert_with(key, || lifetime.fresh(initial())), initial)
    }

    /// Sets the value.
    #[inline]
    pub fn update<K>(&self, context: &mut KeyedContext<'_, K>, value: V) {
        let (values, key, lifetime) = self.0.open(context);
        values.insert(key, lifetime.fresh(value));
    }

    /// Removes the value, and gives it.
    #[inline]
    pub fn clear<K>(&self, context: &mut KeyedContext<'_, K>) -> Option<V> {
        let (aged, lifetime) = self.0.remove(context);
        lifetime.take(aged?)
    }
}

impl<V: Data> KeyedStateHandle for ValueState<V> {
    fn slot(&self) -> SlotIndex {
        self.0.slot()
    }
}

impl<V: Data> Content for Aged<V> {
    fn purge(&mut self, lifetime: Lifetime) -> bool {
        lifetime.is_alive(self)
    }

    fn is_alive(&self, lifetime: Lifetime) -> bool {
        lifetime.is_alive(self)
    }

    fn entries(&self) -> usize {
        1
    }
}
