//! The REST API, the metrics and the dashboard.

mod access;
mod control;
mod figures;

use flott::Options;
use flott_tests::dataflow::Running;
use flott_tests::rest::Rest;
use serde_json::Value;

use crate::checkpoints::totals::{Total, Totals};

/// Starts `job` on two workers, and waits until it serves.
fn serve(job: &Totals, options: &Options) -> (Rest, Running<Total>) {
    let rest = Rest::default();
    let running = job.start(&rest.options(&options.clone().with_workers(2)));
    rest.running_job();
    (rest, running)
}

/// The entry of `list` whose `name` is this.
#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// The message of a refusal.
fn error(reply: Value) -> String {
    reply["errors"][0].as_str().unwrap().to_owned()
}
