//! Runs one async function in a unit test.

use flott_runtime::{Data, Result};

use super::operator::{Background, Begin, begin_with};
use super::{AsyncBatchFunction, AsyncFunction, AsyncOptions, OneByOne};

/// Makes requests with an async function from `T` to `U`, through the code that retries them and times them out
/// in a job. Its delays are real, so keep them short. Use it from a plain test, outside any tokio runtime.
pub struct AsyncHarness<T, U> {
    begin: Begin<T, U>,
    batch_size: usize,
    background: Background,
}

impl<T: Data, U> AsyncHarness<T, U> {
    /// For the [`AsyncFunction`] that `make` builds, inside the harness's tokio runtime.
    pub fn new<F: AsyncFunction<T, Out = U>>(
        options: AsyncOptions,
        make: impl FnOnce() -> F,
    ) -> Result<Self> {
        Self::batched(options, 1, || OneByOne(make()))
    }

    /// For the [`AsyncBatchFunction`] that `make` builds, inside the harness's tokio runtime.
    pub fn batched<F: AsyncBatchFunction<T, Out = U>>(
        options: AsyncOptions,
        batch_size: usize,
        make: impl FnOnce() -> F,
    ) -> Result<Self> {
        let background = Background::start()?;
        let function = background.handle.block_on(async { make() });
        Ok(Self { begin: begin_with(function, options), batch_size: batch_size.max(1), background })
    }

    /// The result or the failure of each input, from one request after the other. The outer error is one that would
    /// fail a job even if it takes its [failures](crate::DataStream::failures).
    pub fn process(&self, inputs: &[T]) -> Result<Vec<Result<U>>> {
        let mut outcomes = Vec::new();
        for batch in inputs.chunks(self.batch_size) {
            outcomes.extend(self.background.handle.block_on((self.begin)(batch.into()))?);
        }
        Ok(outcomes)
    }
}
