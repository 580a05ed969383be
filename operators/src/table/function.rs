//! What a join does with each record and the table.

use std::marker::PhantomData;

use flott_runtime::{Record, Result};

use super::TableView;
use crate::Collector;

/// The function of a [`TableJoin`](super::TableJoin), for one that gains by seeing its records in batches.
pub trait TableFunction<T, K, V, I = ()>: 'static {
    /// What it emits.
    type Output: 'static;

    /// Shows the records, a few dozen at most, that [`process`](Self::process) gets next, in their order. The table does not change
    /// until they are through, though an aligned `table` is at the time of none of them.
    ///
    /// Many lookups in a row wait for memory side by side, and so are faster than one for each call of `process`.
    fn preview(&mut self, _records: &[Record<T>], _table: &TableView<'_, K, V, I>) -> Result {
        Ok(())
    }

    /// Handles one record.
    fn process(
        &mut self,
        record: T,
        table: &TableView<'_, K, V, I>,
        out: &mut Collector<'_, Self::Output>,
    ) -> Result;
}

/// A closure as a [`TableFunction`].
pub(super) struct Plain<F, U>(pub(super) F, pub(super) PhantomData<fn() -> U>);

impl<T, K, V, I, U: 'static, F> TableFunction<T, K, V, I> for Plain<F, U>
where
    F: FnMut(T, &TableView<'_, K, V, I>, &mut Collector<'_, U>) -> Result + 'static,
{
    type Output = U;

    #[inline]
    fn process(&mut self, record: T, table: &TableView<'_, K, V, I>, out: &mut Collector<'_, U>) -> Result {
        (self.0)(record, table, out)
    }
}
