//! The state that a function declares. The function holds handles, and its operator holds the data.

mod broadcast;
mod folding;
mod list;
mod map;
mod operator;
mod table;
mod ttl;
mod value;

use std::any::Any;

use flott_runtime::{Key, Result, States, Time};

pub use self::broadcast::{BroadcastMap, BroadcastState};
pub use self::folding::{AggregatingState, ReducingState};
pub use self::list::ListState;
pub use self::map::MapState;
pub use self::operator::OperatorState;
pub use self::table::KeyedStateHandle;
use self::table::SlotIndex;
pub(super) use self::table::{Content, Table};
pub(super) use self::ttl::Aged;
pub use self::ttl::StateDescriptor;
pub use self::value::ValueState;

/// One declared state, whatever its type.
pub(super) trait Slot: Any {
    fn states(&mut self, name: &str, states: &mut States<'_>) -> Result;

    /// Moves the state's clock to `now`, and frees what has expired if that is due.
    fn pass_time(&mut self, _now: Time) {}

    /// When something may be freed next.
    fn next_cleanup(&self) -> Option<Time> {
        None
    }

    /// The keys that have something unexpired.
    fn keys(&self) -> Vec<Key> {
        Vec::new()
    }

    /// About how much memory broadcast state takes.
    fn bytes(&self) -> u64 {
        0
    }

    /// How many values are held for keys, expired or not.
    fn keyed_entries(&self) -> usize {
        0
    }
}

/// Declared states with their names. A handle is an index into them.
#[derive(Default)]
pub(super) struct Slots(Vec<(String, Box<dyn Slot>)>);

const FOREIGN_HANDLE: &str = "a state handle works only in the function that declared it";

impl Slots {
    pub(super) fn add(&mut self, name: &str, slot: impl Slot) -> usize {
        self.0.push((name.to_owned(), Box::new(slot)));
        self.0.len() - 1
    }

    #[inline]
    pub(super) fn get<S: Slot>(&self, index: usize) -> &S {
        (self.erased(index) as &dyn Any).downcast_ref().expect(FOREIGN_HANDLE)
    }

    #[inline]
    pub(super) fn get_mut<S: Slot>(&mut self, index: usize) -> &mut S {
        let (_, slot) = self.0.get_mut(index).expect(FOREIGN_HANDLE);
        (&mut **slot as &mut dyn Any).downcast_mut().expect(FOREIGN_HANDLE)
    }

    #[inline]
    pub(super) fn erased(&self, index: usize) -> &dyn Slot {
        &*self.0.get(index).expect(FOREIGN_HANDLE).1
    }

    pub(super) fn find<S: Slot>(&self, name: &str) -> Option<&S> {
        let (_, slot) = self.0.iter().find(|(own, _)| own == name)?;
        (&**slot as &dyn Any).downcast_ref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &dyn Slot> {
        self.0.iter().map(|(_, slot)| &**slot)
    }

    pub(super) fn states(&mut self, states: &mut States<'_>) -> Result {
        // The prefix keeps users' names apart from the operator's own.
        self.0.iter_mut().try_for_each(|(name, slot)| slot.states(&format!("state {name}"), states))
    }

    #[inline]
    pub(super) fn pass_time(&mut self, now: Time) {
        self.0.iter_mut().for_each(|(_, slot)| slot.pass_time(now));
    }
}
