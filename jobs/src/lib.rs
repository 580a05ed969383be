//! flott runs stream jobs.

/// The `flott` command. It is public for the binary's sake, and no part of the API.
#[doc(hidden)]
pub mod cli;
mod enrich;
mod expr;
mod fields;
mod index;
mod matching;
mod tables;
mod velocity;

pub use flott_operators::*;
/// The layer under the DataStream API, for operators of one's own and for plain timely programs.
pub use flott_runtime as runtime;
pub use flott_runtime::{
    Checkpoint, Context, Counter, Data, Error, EventTime, Execution, IntoInput, JobHandle, Options,
    Partition, Poll, Reader, Reject, Result, Sink, Source, Time, Waker,
};
