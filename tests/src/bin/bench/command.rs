//! Runs and measures the `flott` binary.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use flott_tests::cli::binary;

use crate::Outcome;

/// What a run took.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) seconds: f64,
    /// The most memory that it was seen to have had, in MB.
    pub(crate) peak: f64,
}

/// The command that runs `flott` in `folder`, with `words` split at spaces. Its `out` and `state` are empty.
pub(crate) fn flott(folder: &Path, words: &str) -> Command {
    for earlier in ["out", "state"] {
        let _none_yet = fs::remove_dir_all(folder.join(earlier));
    }
    let mut flott = Command::new(binary("flott"));
    flott.current_dir(folder).args(words.split_whitespace()).stderr(Stdio::null());
    flott
}

pub(crate) fn measure(folder: &Path, words: &str) -> Outcome<Usage> {
    watch(flott(folder, words).spawn()?).map_err(|error| format!("flott {words}: {error}").into())
}

/// Waits for a job that has just been started.
pub(crate) fn watch(mut job: Child) -> Outcome<Usage> {
    let (start, mut peak) = (Instant::now(), 0.0);
    loop {
        match job.try_wait()? {
            Some(status) if status.success() => {
                return Ok(Usage { seconds: start.elapsed().as_secs_f64(), peak });
            }
            Some(status) => return Err(status.to_string().into()),
            None => peak = peak_of(job.id()).unwrap_or(peak),
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn peak_of(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kilobytes.trim().parse::<f64>().ok()? / 1024.0)
}

/// Times `run` without and with some feature, `pairs` times. Gives the median seconds of each, and the median of
/// what the feature cost in percent.
pub(crate) fn cost(pairs: usize, mut run: impl FnMut(bool) -> Outcome<f64>) -> Outcome<[f64; 3]> {
    let mut figures = [const { Vec::new() }; 3];
    for pair in 0..pairs {
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        for with in [pair % 2, 1 - pair % 2] {
            figures[with].push(run(with == 1)?);
        }
        figures[2].push(100.0 * (figures[1][pair] / figures[0][pair] - 1.0));
    }
    Ok(figures.map(|mut values| {
        values.sort_by(f64::total_cmp);
        values[pairs / 2]
    }))
}
