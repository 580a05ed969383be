//! The REST API, `/metrics` and the dashboard. A job adds routes of its own with [`Graph::serve`](crate::Graph::serve).
//!
//! The server must outlast the job's crashes, so it runs where the restarts are decided: in the supervising parent
//! of process 0, or in process 0 itself if the job never restarts. There a `Monitor` keeps the job's record. Each
//! attempt has a `Desk`, which tells the monitor what happens, passes on its orders, and answers its questions
//! after asking the other processes. The two talk over a pair of pipes, whether or not they share a process.

mod dashboard;
mod desk;
mod flink;
mod guard;
mod line;
mod monitor;
mod plan;
mod prometheus;
mod record;
mod route;
mod server;
mod view;

pub(crate) use desk::{Desk, attend};
pub(crate) use line::{CheckpointFacts, Ends, Event, Order, Restored, Then};
pub(crate) use plan::{Plan, Ship, Vertex};
pub use route::{Reply, Request};
pub(crate) use server::Server;
