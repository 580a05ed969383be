//! The flott runtime.

#[allow(dead_code)]
mod cluster;
#[allow(dead_code, unused_imports)]
mod config;
mod error;
#[allow(dead_code)]
mod schema;
#[allow(dead_code)]
mod storage;
#[allow(dead_code, unused_imports)]
mod supervisor;

pub use config::{Options, UnitError, parse_duration, parse_size};
pub use error::{Cause, Error, Result};
