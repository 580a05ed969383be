//! How bytes become records, and records bytes.

mod field;

pub use field::Field;
