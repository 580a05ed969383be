//! What `--rest` costs a job that runs as fast as it can, while a dashboard and Prometheus watch it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use flott_tests::cli::binary;
use flott_tests::rest::Rest;

use crate::{Outcome, report, workload};

const ORDERS: usize = 10_000_000;
const RULES: usize = 10_000;
const PAIRS: usize = 9;

/// What is asked for every second. A dashboard asks for the rules only half as often.
const WATCHED: [&str; 4] = ["/status", "/matches", "/rules?sort=hits&limit=12", "/metrics"];

pub(crate) fn run(folder: &Path) -> Outcome {
    workload::write_orders(&folder.join("orders"), 2, ORDERS)?;
    workload::write_rules(&folder.join("rules.csv"), RULES)?;
    let mut pairs = Vec::new();
    for pair in 0..PAIRS {
        let mut seconds = [0.0; 2];
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        for served in [pair % 2, 1 - pair % 2] {
            seconds[served] = time(folder, &format!("out-{served}/"), (served == 1).then(Rest::default))?;
        }
        pairs.push(seconds);
    }
    if workload::sorted_lines(&folder.join("out-0"))? != workload::sorted_lines(&folder.join("out-1"))? {
        return Err("the matches differ".into());
    }

    let median = |measure: fn(&[f64; 2]) -> f64| {
        let mut values: Vec<_> = pairs.iter().map(measure).collect();
        values.sort_by(f64::total_cmp);
        values[PAIRS / 2]
    };
    report("without --rest", median(|pair| pair[0]), "s");
    report("with --rest, watched", median(|pair| pair[1]), "s");
    report("cost, as the median of the pairs", median(|pair| 100.0 * (pair[1] / pair[0] - 1.0)), "%");
    Ok(())
}

fn time(folder: &Path, output: &str, rest: Option<Rest>) -> Outcome<f64> {
    let _none_yet = fs::remove_dir_all(folder.join(output));
    let mut flott = Command::new(binary("flott"));
    flott.current_dir(folder).stderr(Stdio::null());
    flott.args("match --events orders --rules rules.csv --key user_id -p 2 --output".split(' ')).arg(output);
    flott.args(rest.iter().flat_map(|rest| ["--rest", &rest.address]));

    let (running, ended) = mpsc::channel::<()>();
    let watcher = rest.map(|rest| {
        thread::spawn(move || {
            let (mut pause, mut answers) = (Duration::from_millis(500), 0);
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                answers += WATCHED
                    .iter()
                    .filter(|path| matches!(rest.send("GET", path, ""), Some((200, _))))
                    .count();
                pause = Duration::from_secs(1);
            }
            answers
        })
    });
    let start = Instant::now();
    let (status, seconds) = (flott.status()?, start.elapsed().as_secs_f64());
    drop(running);
    if !status.success() || watcher.is_some_and(|watcher| watcher.join().unwrap_or(0) < WATCHED.len()) {
        return Err(format!("the job failed or did not answer: {status}").into());
    }
    Ok(seconds)
}
