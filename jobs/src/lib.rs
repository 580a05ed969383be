//! flott runs stream jobs.

#[allow(dead_code, unused_imports)]
mod expr;
#[allow(dead_code, unused_imports)]
mod fields;
#[allow(dead_code, unused_imports)]
mod index;
