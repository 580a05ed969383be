//! A map for each key.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use flott_runtime::Data;

use super::table::Handle;
use super::ttl::Lifetime;
use super::{Aged, Content, KeyedStateHandle, SlotIndex, Slots, StateDescriptor};
use crate::KeyedContext;

/// A handle on a sorted map from `M` to `V` for each key. Every method acts on the key of the context that it is
/// given.
pub struct MapState<M, V>(Handle<BTreeMap<M, Aged<V>>>);

impl<M: Data + Ord, V: Data> MapState<M, V> {
    pub(in crate::process) fn declare(slots: &mut Slots, descriptor: StateDescriptor) -> Self {
        Self(Handle::declare(slots, descriptor))
    }

    /// The value of `entry`.
    pub fn get<'c, K, Q: Ord + ?Sized>(&self, context: &'c KeyedContext<'_, K>, entry: &Q) -> Option<&'c V>
    where
        M: Borrow<Q>,
    {
        let (map, lifetime) = self.0.get(context);
        lifetime.read(map?.get(entry)?)
    }

    /// Whether `entry` has a value.
    pub fn contains<K, Q: Ord + ?Sized>(&self, context: &KeyedContext<'_, K>, entry: &Q) -> bool
    where
        M: Borrow<Q>,
    {
        self.get(context, entry).is_some()
    }

    /// All entries, in ascending order.
    pub fn iter<'c, K>(
        &self,
        context: &'c KeyedContext<'_, K>,
    ) -> impl DoubleEndedIterator<Item = (&'c M, &'c V)> + use<'c, M, V, K> {
        let (map, lifetime) = self.0.get(context);
        map.into_iter().flatten().filter_map(move |(entry, aged)| Some((entry, lifetime.read(aged)?)))
    }

    /// Whether there is no entry.
    pub fn is_empty<K>(&self, context: &KeyedContext<'_, K>) -> bool {
        let (map, lifetime) = self.0.get(context);
        !map.is_some_and(|map| map.is_alive(lifetime))
    }

    /// Sets the value of `entry`, and gives the one that it had.
    pub fn insert<K>(&self, context: &mut KeyedContext<'_, K>, entry: M, value: V) -> Option<V> {
        let (maps, key, lifetime) = self.0.open(context);
        lifetime.take(maps.get_or_insert_with(key, BTreeMap::new).insert(entry, lifetime.fresh(value))?)
    }

    /// The value of `entry`, to be changed in place. If it has none, it gets the default.
    pub fn get_or_default<'c, K>(&self, context: &'c mut KeyedContext<'_, K>, entry: M) -> &'c mut V
    where
        V: Default,
    {
        let (maps, key, lifetime) = self.0.open(context);
        let entry = maps.get_or_insert_with(key, BTreeMap::new).entry(entry);
        lifetime.write(entry.or_insert_with(|| lifetime.fresh(V::default())), V::default)
    }

    /// Removes `entry`, and gives its value.
    pub fn remove<K, Q: Ord + ?Sized>(&self, context: &mut KeyedContext<'_, K>, entry: &Q) -> Option<V>
    where
        M: Borrow<Q>,
    {
        let (maps, key, lifetime) = self.0.open(context);
        let map = maps.get_mut(key)?;
        let removed = map.remove(entry)?;
        if map.is_empty() {
            maps.remove(key);
        }
        lifetime.take(removed)
    }

    /// Keeps the entries for which `keep` holds. That does not renew them.
    pub fn retain<K>(&self, context: &mut KeyedContext<'_, K>, mut keep: impl FnMut(&M, &V) -> bool) {
        let (maps, key, lifetime) = self.0.open(context);
        let Some(map) = maps.get_mut(key) else { return };
        map.retain(|entry, aged| lifetime.is_alive(aged) && keep(entry, &aged.value));
        if map.is_empty() {
            maps.remove(key);
        }
    }

    /// Removes all entries.
    pub fn clear<K>(&self, context: &mut KeyedContext<'_, K>) {
        self.0.remove(context);
    }
}

impl<M: Data + Ord, V: Data> KeyedStateHandle for MapState<M, V> {
    fn slot(&self) -> SlotIndex {
        self.0.slot()
    }
}

impl<M: Data + Ord, V: Data> Content for BTreeMap<M, Aged<V>> {
    fn purge(&mut self, lifetime: Lifetime) -> bool {
        self.retain(|_, aged| lifetime.is_alive(aged));
        !self.is_empty()
    }

    fn is_alive(&self, lifetime: Lifetime) -> bool {
        self.values().any(|aged| lifetime.is_alive(aged))
    }

    fn entries(&self) -> usize {
        self.len()
    }
}
