//! A list for each key.

use flott_runtime::Data;

use super::table::Handle;
use super::ttl::Lifetime;
use super::{Aged, Content, KeyedStateHandle, SlotIndex, Slots, StateDescriptor};
use crate::KeyedContext;

/// A handle on a list for each key. Every method acts on the key of the context that it is given.
pub struct ListState<T>(Handle<Vec<Aged<T>>>);

impl<T: Data> ListState<T> {
    pub(in crate::process) fn declare(slots: &mut Slots, descriptor: StateDescriptor) -> Self {
        Self(Handle::declare(slots, descriptor))
    }

    /// The elements, in the order in which they were added. This counts as reading them all.
    pub fn get<'c, K>(
        &self,
        context: &'c KeyedContext<'_, K>,
    ) -> impl DoubleEndedIterator<Item = &'c T> + ExactSizeIterator + use<'c, T, K> {
        let (list, lifetime) = self.0.get(context);
        let alive = alive(list.map_or(&[], Vec::as_slice), lifetime);
        alive.iter().for_each(|element| _ = lifetime.read(element));
        alive.iter().map(|element| &element.value)
    }

    /// Appends an element.
    pub fn add<K>(&self, context: &mut KeyedContext<'_, K>, element: T) {
        let (lists, key, lifetime) = self.0.open(context);
        lists.get_or_insert_with(key, Vec::new).push(lifetime.fresh(element));
    }

    /// Appends elements.
    pub fn add_all<K>(&self, context: &mut KeyedContext<'_, K>, elements: impl IntoIterator<Item = T>) {
        elements.into_iter().for_each(|element| self.add(context, element));
    }

    /// Replaces all elements.
    pub fn update<K>(&self, context: &mut KeyedContext<'_, K>, elements: impl IntoIterator<Item = T>) {
        self.0.remove(context);
        self.add_all(context, elements);
    }

    /// Keeps the elements for which `keep` holds. That does not renew them.
    pub fn retain<K>(&self, context: &mut KeyedContext<'_, K>, mut keep: impl FnMut(&T) -> bool) {
        let (lists, key, lifetime) = self.0.open(context);
        let Some(list) = lists.get_mut(key) else { return };
        list.retain(|element| lifetime.is_alive(element) && keep(&element.value));
        if list.is_empty() {
            lists.remove(key);
        }
    }

    /// Removes all elements, and gives them.
    pub fn clear<K>(&self, context: &mut KeyedContext<'_, K>) -> Vec<T> {
        let (list, lifetime) = self.0.remove(context);
        list.into_iter().flatten().filter_map(|element| lifetime.take(element)).collect()
    }
}

/// Elements are added at the end and renewed all at once, so those that have expired come first.
fn alive<T>(list: &[Aged<T>], lifetime: Lifetime) -> &[Aged<T>] {
    &list[list.partition_point(|element| !lifetime.is_alive(element))..]
}

impl<T: Data> KeyedStateHandle for ListState<T> {
    fn slot(&self) -> SlotIndex {
        self.0.slot()
    }
}

impl<T: Data> Content for Vec<Aged<T>> {
    fn purge(&mut self, lifetime: Lifetime) -> bool {
        self.drain(..self.len() - alive(self, lifetime).len());
        self.shrink_to(4 * self.len());
        !self.is_empty()
    }

    fn is_alive(&self, lifetime: Lifetime) -> bool {
        !alive(self, lifetime).is_empty()
    }

    fn entries(&self) -> usize {
        self.len()
    }
}
