//! What each of some features costs a job that runs as fast as it can.

use std::thread;
use std::time::{Duration, Instant};

use flott_tests::rest::Rest;

use super::percentile;
use crate::Outcome;
use crate::input::{ORDERS, RuleFiles, Scale, Shape};
use crate::job::{Job, clear};
use crate::output::Digest;
use crate::report::Report;

const PAIRS: usize = 5;

/// What a dashboard and Prometheus ask for every second, though a dashboard asks for the rules half as often.
const WATCHED: [&str; 4] = ["/status", "/matches", "/rules?sort=hits&limit=12", "/metrics"];

pub(super) fn of_aligning(scale: Scale, report: &mut Report) -> Outcome {
    cost(scale, report, "`--time ts --align`", |job| seconds(&job.with("--time ts --align")))
}

pub(super) fn of_checkpoints(scale: Scale, report: &mut Report) -> Outcome {
    cost(scale, report, "A checkpoint every second", |job| seconds(&job.with_checkpoints("1s")))
}

pub(super) fn of_rest(scale: Scale, report: &mut Report) -> Outcome {
    cost(scale, report, "`--rest`, watched", |job| {
        let (rest, mut answered) = (Rest::default(), false);
        clear()?;
        let mut job = job.with(&format!("--rest {}", rest.address)).start()?;
        let mut next = Instant::now();
        while !job.has_ended()? {
            let answers = |path: &&str| matches!(rest.send("GET", path, ""), Some((200, _)));
            if Instant::now() >= next && WATCHED.iter().all(answers) {
                (answered, next) = (true, Instant::now() + Duration::from_secs(1));
            }
            thread::sleep(Duration::from_millis(10));
        }
        if answered { Ok(job.finish()?.seconds) } else { Err("the job ended before it answered".into()) }
    })
}

pub(super) fn of_two_processes(scale: Scale, report: &mut Report) -> Outcome {
    cost(scale, report, "Two processes of one worker each", |job| {
        let hosts = [(); 2].map(|()| format!("127.0.0.1:{}", flott_tests::free_port())).join(",");
        let start =
            |number| job.with(&format!("--hosts {hosts} --process {number}")).with_one_worker().start();
        clear()?;
        let (first, second) = (start(0)?, start(1)?);
        Ok(first.finish()?.seconds.max(second.finish()?.seconds))
    })
}

/// Times the usual job in pairs of runs: as it is, and as `with_feature` runs it.
fn cost(
    scale: Scale,
    report: &mut Report,
    name: &str,
    with_feature: impl Fn(&Job) -> Outcome<f64>,
) -> Outcome {
    let orders = Shape::Plain.files(scale.orders(ORDERS))?;
    let job = RuleFiles::usual()?.on_flott().with(&format!("--events {} --output out/", orders.source));
    let (mut without, mut with, mut expected) = (Vec::new(), Vec::new(), None);
    // Each goes first in turn, so that a drift in the machine's speed favours neither.
    for has_feature in [false, true, true, false].into_iter().cycle().take(2 * PAIRS) {
        if has_feature {
            with.push(with_feature(&job)?);
        } else {
            without.push(seconds(&job)?);
        }
        let found = Digest::of_files()?;
        found.check(*expected.get_or_insert(found))?;
    }
    let percent: Vec<_> =
        with.iter().zip(&without).map(|(with, without)| 100.0 * (with / without - 1.0)).collect();
    let medians = [without, with, percent].map(|figures| percentile(&figures, 50));
    report.add("Feature | Without, s | With, s | Cost, %", name, &medians);
    Ok(())
}

fn seconds(job: &Job) -> Outcome<f64> {
    Ok(job.run()?.seconds)
}
