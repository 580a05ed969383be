//! The end-to-end tests, in one binary so that they link once.

mod kafka;
mod streams;

mod brakes;
mod checkpoints;
mod mysql;
mod tables;
mod windows;
