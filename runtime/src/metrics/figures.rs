//! The metrics of a whole job at one moment, and the rates that follow from two such moments.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::activity::Times;
use super::system::System;
use crate::{Time, time};

/// The quantiles that Flink's Prometheus reporter gives of a histogram.
pub(crate) const QUANTILES: [f64; 6] = [0.5, 0.75, 0.95, 0.98, 0.99, 0.999];

/// What Flink reports both of an operator and of the task that runs it. Here the two are one.
const ALSO_OF_THE_TASK: [&str; 5] = [
    "numRecordsIn",
    "numRecordsOut",
    "numRecordsInPerSecond",
    "numRecordsOutPerSecond",
    "currentInputWatermark",
];

/// By process. One that did not answer in time is `None`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Figures(pub(crate) Vec<Option<ProcessFigures>>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ProcessFigures {
    pub(crate) system: System,
    /// The share of all its cores that the process has lately used.
    pub(crate) cpu_load: Option<f64>,
    pub(crate) subtasks: Vec<Subtask>,
}

/// One worker's instance of one operator.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Subtask {
    pub(crate) node: usize,
    pub(crate) worker: usize,
    pub(crate) times: Times,
    pub(crate) waiting: Option<Waiting>,
    pub(crate) readings: Vec<Reading>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Waiting {
    pub(crate) what: String,
    pub(crate) since: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) key: Key,
    pub(crate) value: Value,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) scope: Scope,
    pub(crate) name: String,
    pub(crate) labels: Vec<(String, String)>,
}

/// Which of Flink's metric groups a metric is shown in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Scope {
    Job,
    Task,
    Operator,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Value {
    Whole(i64),
    Real(f64),
    Summary { count: u64, last: i64, quantiles: [f64; QUANTILES.len()] },
}

impl Key {
    pub(super) fn new(scope: Scope, name: &str) -> Self {
        Self { scope, name: name.to_owned(), labels: Vec::new() }
    }
}

impl Waiting {
    /// Whether it is longer than the moments for which records wait in the normal course of things.
    pub(crate) fn is_notable(&self, now: Time) -> bool {
        now - self.since >= 500
    }
}

impl Value {
    /// As one number; of a summary, the latest.
    pub(crate) fn real(self) -> f64 {
        match self {
            Self::Whole(whole) | Self::Summary { last: whole, .. } => whole as f64,
            Self::Real(real) => real,
        }
    }
}

impl Figures {
    pub(crate) fn subtasks(&self) -> impl Iterator<Item = &Subtask> {
        self.0.iter().flatten().flat_map(|process| &process.subtasks)
    }

    /// Adds the times and rates that Flink reports, the rates as averages since `earlier`.
    pub(crate) fn derive(&mut self, earlier: &Self) {
        let before: HashMap<_, _> = earlier.subtasks().map(|task| ((task.node, task.worker), task)).collect();
        for (index, process) in self.0.iter_mut().enumerate() {
            let Some(process) = process else { continue };
            let system_before = earlier.0.get(index).and_then(Option::as_ref).map(|process| &process.system);
            process.cpu_load = system_before.and_then(|before| cpu_load(before, &process.system));
            for subtask in &mut process.subtasks {
                subtask.derive(before.get(&(subtask.node, subtask.worker)).copied());
            }
        }
    }
}

fn cpu_load(before: &System, now: &System) -> Option<f64> {
    let used = time::millis(now.cpu_time?.checked_sub(before.cpu_time?)?) as f64;
    (now.time > before.time).then(|| (used / (now.time - before.time) as f64 / now.cores as f64).min(1.0))
}

impl Subtask {
    pub(crate) fn get(&self, name: &str) -> Option<Value> {
        self.readings.iter().find(|reading| reading.key.name == name).map(|reading| reading.value)
    }

    /// A metric that an operator starts only when it first has something to count.
    pub(crate) fn or_zero(&self, name: &str) -> f64 {
        self.get(name).map_or(0.0, Value::real)
    }

    fn derive(&mut self, earlier: Option<&Self>) {
        let (now, before) = (self.times, earlier.map(|earlier| earlier.times).unwrap_or_default());
        let [busy, held, idle] = [(now.busy, before.busy), (now.held, before.held), (now.idle, before.idle)]
            .map(|(now, before)| now.saturating_sub(before).as_secs_f64());
        let seconds = (busy + held + idle).max(1e-3);

        for name in ["numRecordsIn", "numRecordsOut"] {
            if self.get(name).is_none() {
                self.add(Scope::Operator, name, Value::Whole(0));
            }
            let added = self.or_zero(name) - earlier.map_or(0.0, |earlier| earlier.or_zero(name));
            self.add(Scope::Operator, &format!("{name}PerSecond"), Value::Real(added / seconds));
        }
        for name in ALSO_OF_THE_TASK {
            self.get(name).into_iter().for_each(|value| self.add(Scope::Task, name, value));
        }
        let per_second = |part: f64| (1000.0 * part / seconds).round() as i64;
        let millis = |total: Duration| time::millis(total);
        for (name, value) in [
            ("busyTimeMsPerSecond", per_second(busy)),
            ("backPressuredTimeMsPerSecond", per_second(held)),
            ("idleTimeMsPerSecond", per_second(idle)),
            ("isBackPressured", i64::from(held > seconds / 2.0)),
            ("accumulateBusyTimeMs", millis(now.busy)),
            ("accumulateBackPressuredTimeMs", millis(now.held)),
            ("accumulateIdleTimeMs", millis(now.idle)),
        ] {
            self.add(Scope::Task, name, Value::Whole(value));
        }
    }

    fn add(&mut self, scope: Scope, name: &str, value: Value) {
        self.readings.push(Reading { key: Key::new(scope, name), value });
    }
}

/// The least of `sorted` that `share` of them do not exceed, or NaN if there are none.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let rank = (share * sorted.len() as f64).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subtask(records: i64, [busy, held, idle]: [u64; 3]) -> Subtask {
        let [busy, held, idle] = [busy, held, idle].map(Duration::from_millis);
        let times = Times { busy, held, idle };
        let mut subtask = Subtask { node: 1, worker: 0, times, waiting: None, readings: Vec::new() };
        subtask.add(Scope::Operator, "numRecordsIn", Value::Whole(records));
        subtask
    }

    #[test]
    fn rates_cover_only_the_time_between_two_readings() {
        let mut now = subtask(900, [9500, 1200, 300]);
        now.derive(Some(&subtask(100, [9000, 0, 0])));
        let names = [
            "numRecordsInPerSecond",
            "busyTimeMsPerSecond",
            "backPressuredTimeMsPerSecond",
            "isBackPressured",
        ];
        assert_eq!(names.map(|name| now.or_zero(name)), [400.0, 250.0, 600.0, 1.0]);
        assert_eq!(now.or_zero("accumulateBusyTimeMs"), 9500.0);
    }
}
