//! State that belongs to a worker and not to a key.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use flott_runtime::{Data, Placement, Result, States};

use super::{Slot, Slots};

/// A handle on a list that one worker keeps, like Flink's operator list state. After a restore, at any
/// parallelism, each item is on exactly one worker.
pub struct OperatorState<T>(Rc<RefCell<Vec<T>>>);

impl<T: Data> OperatorState<T> {
    pub(in crate::process) fn declare(slots: &mut Slots, name: &str) -> Self {
        let items = Rc::<RefCell<Vec<T>>>::default();
        slots.add(name, Self(items.clone()));
        Self(items)
    }

    /// The items. Restored ones are there by the first record, but not yet in the function's constructor.
    pub fn items(&mut self) -> RefMut<'_, Vec<T>> {
        self.0.borrow_mut()
    }

    pub(in crate::process) fn peek(&self) -> Vec<T> {
        self.0.borrow().clone()
    }
}

impl<T: Data> Slot for OperatorState<T> {
    fn states(&mut self, name: &str, states: &mut States<'_>) -> Result {
        states.list(name, &mut self.items(), Placement::Any)
    }
}
