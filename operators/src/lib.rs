//! The DataStream API of flott, with its connectors and formats.

pub mod connectors;
pub mod formats;
