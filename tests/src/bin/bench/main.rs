//! The benchmarks, which `tests/bench` builds and runs. docs/benchmarks.md describes each row.
//!
//! To add a row, write a module with a [`Row`] function and list it in [`ROWS`].

mod command;
mod flink;
mod matching;
mod rest;
mod velocity;
mod windows;
mod workload;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use clap::builder::PossibleValuesParser;

/// The allocator of the `flott` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Measures one thing in an empty folder of its own, and prints its figures. It fails if a result is wrong.
type Row = fn(&Path) -> Outcome;

const ROWS: &[(&str, Row)] = &[
    ("matching", matching::run),
    ("options", matching::options),
    ("rest", rest::run),
    ("velocity", velocity::run),
    ("windows", windows::run),
];

/// Runs flott's benchmarks
#[derive(Parser)]
struct Arguments {
    /// The rows to run; all unless given
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|(name, _)| name)))]
    rows: Vec<String>,
}

fn main() -> ExitCode {
    let Arguments { rows } = Arguments::parse();
    for (name, row) in ROWS.iter().filter(|(name, _)| rows.is_empty() || rows.iter().any(|row| row == name)) {
        println!("{name}");
        if let Err(error) = tempfile::tempdir().map_err(Into::into).and_then(|folder| row(folder.path())) {
            eprintln!("{name}: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// The seconds that the quickest of `runs` calls of `work` took. Each call is told its number.
fn best_of(runs: usize, mut work: impl FnMut(usize) -> Outcome) -> Outcome<f64> {
    (0..runs).try_fold(f64::INFINITY, |best, run| {
        let start = Instant::now();
        work(run)?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

/// Prints one figure of a row.
fn report(what: &str, figure: f64, unit: &str) {
    println!("  {what:<52}{figure:>9.2} {unit}");
}
