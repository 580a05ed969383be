//! How records get from one worker to others.
//!
//! The pacts work in any timely dataflow whose timestamp is a [`Tick`](crate::Tick), with or without the rest
//! of flott. Between threads, batches pass as they are. Between processes they are encoded once.

mod broadcast;
mod exchange;
mod parcel;

pub use broadcast::{Broadcast, BroadcastInput};
pub use exchange::Exchange;
pub(crate) use parcel::{Failure, Parcel};
