//! The end-to-end tests, in one binary so that they link once.

mod faults;
mod files;
mod files_sinks;
mod files_tables;
mod flink;
mod functions;
mod kafka;
mod streams;

mod brakes;
mod checkpoints;
mod mysql;
mod processes;
mod rest;
mod tables;
mod windows;
