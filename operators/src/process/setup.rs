//! Where a function declares its state, and where that state then lives.

use std::any::Any;
use std::hash::Hash;
use std::time::Duration;

use flott_runtime::{Context, Data, KeyedState, Result, States, Time, Timers};

use super::{BroadcastMap, BroadcastState, ValueState};

/// Given to a function's constructor, once on each worker, to declare state. It is Flink's `RuntimeContext`.
///
/// State is saved under its name, which must be unique in the function.
pub struct Setup {
    context: Context,
    pub(super) keyed: KeyedStore,
    pub(super) broadcast: Slots,
}

impl Setup {
    pub(super) fn new(context: Context) -> Self {
        Self { context, keyed: KeyedStore::default(), broadcast: Slots::default() }
    }

    /// The runtime's services, such as counters.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// One value for each key.
    pub fn value_state<V: Data>(&mut self, name: &str) -> ValueState<V> {
        ValueState::new(self.keyed.slots.add(name, KeyedState::<V>::default()))
    }

    /// A map that is the same on every worker, because only the broadcast side can change it.
    pub fn broadcast_state<K: Data + Eq + Hash, V: Data>(&mut self, name: &str) -> BroadcastState<K, V> {
        BroadcastState::new(self.broadcast.add(name, BroadcastMap::<K, V>::new(None)))
    }

    /// A [broadcast state](Setup::broadcast_state) whose entries expire `ttl` after they were last written: in
    /// event time if the function is aligned, and otherwise by the wall clock.
    pub fn broadcast_state_with_ttl<K: Data + Eq + Hash, V: Data>(
        &mut self,
        name: &str,
        ttl: Duration,
    ) -> BroadcastState<K, V> {
        BroadcastState::new(self.broadcast.add(name, BroadcastMap::<K, V>::new(Some(ttl))))
    }
}

/// Everything that a function keeps by key.
#[derive(Default)]
pub(super) struct KeyedStore {
    pub(super) slots: Slots,
    pub(super) event_timers: Timers,
    pub(super) processing_timers: Timers,
}

/// One declared state, whatever its type.
pub(super) trait Slot: Any {
    fn states(&mut self, name: &str, states: &mut States<'_>) -> Result;

    /// Drops what has expired by `now`.
    fn expire(&mut self, _now: Time) {}
}

/// Declared states. A handle is an index into them.
#[derive(Default)]
pub(super) struct Slots(Vec<(String, Box<dyn Slot>)>);

const FOREIGN_HANDLE: &str = "a state handle works only in the function that declared it";

impl Slots {
    fn add(&mut self, name: &str, slot: impl Slot) -> usize {
        // The prefix keeps users' names apart from the operator's own.
        self.0.push((format!("state {name}"), Box::new(slot)));
        self.0.len() - 1
    }

    #[inline]
    pub(super) fn get<S: Slot>(&self, index: usize) -> &S {
        self.0.get(index).and_then(|(_, slot)| (&**slot as &dyn Any).downcast_ref()).expect(FOREIGN_HANDLE)
    }

    #[inline]
    pub(super) fn get_mut<S: Slot>(&mut self, index: usize) -> &mut S {
        self.0
            .get_mut(index)
            .and_then(|(_, slot)| (&mut **slot as &mut dyn Any).downcast_mut())
            .expect(FOREIGN_HANDLE)
    }

    pub(super) fn states(&mut self, states: &mut States<'_>) -> Result {
        self.0.iter_mut().try_for_each(|(name, slot)| slot.states(name, states))
    }

    #[inline]
    pub(super) fn expire(&mut self, now: Time) {
        self.0.iter_mut().for_each(|(_, slot)| slot.expire(now));
    }
}
