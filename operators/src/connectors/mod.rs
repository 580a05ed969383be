//! Sources and sinks.

mod memory;

pub use memory::{Collect, FromIter};
