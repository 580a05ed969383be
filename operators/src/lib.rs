//! The DataStream API of flott, with its connectors and formats.

mod change;
pub mod connectors;
pub mod formats;

pub use change::Change;
