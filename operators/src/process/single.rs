//! Process functions on one stream.

use std::rc::Rc;

use flott_runtime::{Data, Result};

use super::engine::Inputs;
use super::function::Handler;
use super::{KeyedContext, ProcessContext, Setup};
use crate::{Collector, DataStream};

/// Like a `flat_map` that can also see event time, write to side outputs and fail the job.
pub trait ProcessFunction<T>: 'static {
    /// What it emits.
    type Out: 'static;

    /// Handles one record.
    fn process_element(
        &mut self,
        value: T,
        context: &ProcessContext<'_>,
        out: &mut Collector<'_, Self::Out>,
    ) -> Result;
}

impl<'s, T: Data> DataStream<'s, T> {
    /// Runs the function that `make` builds, on each worker.
    pub fn process<F: ProcessFunction<T>>(
        self,
        make: impl FnOnce(&mut Setup) -> F,
    ) -> DataStream<'s, F::Out> {
        Inputs::new(self.into(), Rc::new(|_| ()), None)
            .process("process", |setup| Box::new(Plain(make(setup))))
    }
}

pub(super) struct Plain<F>(pub(super) F);

impl<T, F: ProcessFunction<T>> Handler<(), T, (), F::Out> for Plain<F> {
    fn element(
        &mut self,
        value: T,
        context: &mut KeyedContext<'_, ()>,
        out: &mut Collector<'_, F::Out>,
    ) -> Result {
        self.0.process_element(value, context, out)
    }
}
