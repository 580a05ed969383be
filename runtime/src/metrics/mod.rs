//! Numbers that operators keep and anyone can read.
//!
//! Every worker's instance of every operator has a [`Sheet`] of them. Writing never waits for a reader, and a reader
//! needs nothing of the worker, so a job that is stuck can still be looked at. [`Figures`] is one reading of all.

mod activity;
mod figures;
mod instruments;
mod sheet;
mod system;

pub(crate) use activity::Activity;
pub use activity::Busy;
pub(crate) use figures::{Figures, ProcessFigures, QUANTILES, Reading, Scope, Subtask, Value, quantile};
pub use instruments::{Counter, Gauge, Histogram};
pub use sheet::Metric;
pub(crate) use sheet::{Metrics, Sheet};
