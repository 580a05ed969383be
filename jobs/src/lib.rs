//! flott runs stream jobs.

#[allow(dead_code, unused_imports)]
mod expr;
#[allow(dead_code, unused_imports)]
mod fields;
#[allow(dead_code, unused_imports)]
mod index;

pub use flott_operators::*;
/// The layer under the DataStream API, for operators of one's own and for plain timely programs.
pub use flott_runtime as runtime;
pub use flott_runtime::{
    Checkpoint, Context, Counter, Data, Error, EventTime, Execution, IntoInput, JobHandle, Options,
    Partition, Poll, Reader, Reject, Result, Sink, Source, Time, Waker,
};
