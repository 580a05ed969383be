//! The flott runtime.

mod error;

pub use error::{Cause, Error, Result};
