//! flott runs stream jobs.
