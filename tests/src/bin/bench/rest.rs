//! What `--rest` costs a job that runs as fast as it can, while a dashboard and Prometheus watch it.

use std::path::Path;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use flott_tests::rest::Rest;

use crate::command::{cost, flott};
use crate::{Outcome, report, workload};

const ORDERS: usize = 10_000_000;
const RULES: usize = 10_000;
const PAIRS: usize = 7;

/// What is asked for every second. A dashboard asks for the rules only half as often.
const WATCHED: [&str; 4] = ["/status", "/matches", "/rules?sort=hits&limit=12", "/metrics"];

pub(crate) fn run(folder: &Path) -> Outcome {
    workload::write_orders(&folder.join("orders"), 2, ORDERS)?;
    workload::write_rules(&folder.join("rules.csv"), RULES)?;
    let mut expected = None;
    let [without, with, percent] = cost(PAIRS, |is_served| {
        let seconds = time(folder, is_served.then(Rest::default))?;
        workload::check_same(&mut expected, &folder.join("out")).map(|()| seconds)
    })?;
    report("without --rest", without, "s");
    report("with --rest, watched", with, "s");
    report("cost, as the median of the pairs", percent, "%");
    Ok(())
}

fn time(folder: &Path, rest: Option<Rest>) -> Outcome<f64> {
    let mut flott = flott(folder, "match --events orders --rules rules.csv --key user_id -p 2 --output out/");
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
