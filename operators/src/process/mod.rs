//! Process functions: a user's code with state, timers and side outputs.

mod broadcast;
mod broadcast_state;
mod context;
mod engine;
mod keyed_state;
mod setup;
mod single;

pub use broadcast::{
    BroadcastConnectedStream, BroadcastProcessFunction, KeyedBroadcastConnectedStream,
    KeyedBroadcastProcessFunction,
};
pub use broadcast_state::{BroadcastMap, BroadcastState};
pub use context::{BroadcastContext, KeyedContext, ProcessContext, TimeDomain};
pub use keyed_state::ValueState;
pub use setup::Setup;
pub use single::ProcessFunction;
