//! State that folds what is added to it into one value for each key.

use flott_runtime::Data;

use super::{KeyedStateHandle, SlotIndex, ValueState};
use crate::{AggregateFunction, KeyedContext};

/// A handle on the reduction of all values added for each key. Every method acts on the key of the context that
/// it is given.
pub struct ReducingState<T> {
    pub(in crate::process) reduced: ValueState<T>,
    pub(in crate::process) reduce: Box<dyn Fn(T, T) -> T>,
}

impl<T: Data> ReducingState<T> {
    /// The reduction, unless nothing was added.
    pub fn get<'c, K>(&self, context: &'c KeyedContext<'_, K>) -> Option<&'c T> {
        self.reduced.value(context)
    }

    /// Adds a value.
    pub fn add<K>(&self, context: &mut KeyedContext<'_, K>, value: T) {
        let reduced = match self.reduced.clear(context) {
            Some(earlier) => (self.reduce)(earlier, value),
            None => value,
        };
        self.reduced.update(context, reduced);
    }

    /// Removes the reduction, and gives it.
    pub fn clear<K>(&self, context: &mut KeyedContext<'_, K>) -> Option<T> {
        self.reduced.clear(context)
    }
}

impl<T: Data> KeyedStateHandle for ReducingState<T> {
    fn slot(&self) -> SlotIndex {
        self.reduced.slot()
    }
}

/// A handle on the aggregate, by the function `F`, of all values added for each key. Every method acts on the key
/// of the context that it is given.
pub struct AggregatingState<T, F: AggregateFunction<T>> {
    pub(in crate::process) accumulator: ValueState<F::Accumulator>,
    pub(in crate::process) function: F,
}

impl<T, F: AggregateFunction<T>> AggregatingState<T, F> {
    /// The result, unless nothing was added.
    pub fn get<K>(&self, context: &KeyedContext<'_, K>) -> Option<F::Out> {
        self.accumulator.value(context).map(|accumulator| self.function.get_result(accumulator))
    }

    /// Adds a value.
    pub fn add<K>(&self, context: &mut KeyedContext<'_, K>, value: T) {
        let initial = || self.function.create_accumulator();
        self.function.add(value, self.accumulator.value_or_insert_with(context, initial));
    }

    /// Forgets all values.
    pub fn clear<K>(&self, context: &mut KeyedContext<'_, K>) {
        self.accumulator.clear(context);
    }
}

impl<T, F: AggregateFunction<T>> KeyedStateHandle for AggregatingState<T, F> {
    fn slot(&self) -> SlotIndex {
        self.accumulator.slot()
    }
}
