//! The DataStream API of flott, with its connectors and formats.
//!
//! [`run`] gives each worker an [`Environment`], whose sources are [`DataStream`]s. A stream is transformed,
//! [keyed](KeyedStream), connected to a [`BroadcastStream`] or a [`BroadcastTable`], and ends in a sink.
//! [`connectors`] has the sources and sinks, and [`formats`] turns their bytes into records.

mod change;
mod collector;
pub mod connectors;
mod environment;
pub mod formats;
mod merge;
mod process;
mod stream;
mod table;
mod wait;

pub use change::Change;
pub use collector::{Collector, OutputTag};
pub use environment::{Environment, execute, run};
pub use process::{
    BroadcastConnectedStream, BroadcastContext, BroadcastMap, BroadcastProcessFunction, BroadcastState,
    KeyedBroadcastConnectedStream, KeyedBroadcastProcessFunction, KeyedContext, ProcessContext,
    ProcessFunction, Setup, TimeDomain, ValueState,
};
pub use stream::{BroadcastStream, Connect, DataSink, DataStream, KeyedStream};
pub use table::{BroadcastTable, Edit, Late, TableIndex, TableJoin, TableKey, TableView};
