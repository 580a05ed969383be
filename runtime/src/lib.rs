//! The flott runtime.
