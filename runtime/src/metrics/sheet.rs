//! Where a process's metrics are filed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::figures::{Key, Waiting};
use super::{Activity, Counter, Gauge, Histogram, ProcessFigures, Reading, Scope, Subtask, Value, system};
use crate::{lock, time};

/// All sheets of this process.
#[derive(Default)]
pub(crate) struct Metrics {
    sheets: Mutex<Vec<Arc<Sheet>>>,
}

impl Metrics {
    pub(crate) fn add_sheet(&self, node: usize, worker: usize) -> Arc<Sheet> {
        let sheet = Arc::new(Sheet {
            node,
            worker,
            activity: Activity::new(),
            is_source: AtomicBool::new(false),
            waiting: Mutex::default(),
            instruments: Mutex::default(),
        });
        lock(&self.sheets).push(sheet.clone());
        sheet
    }

    /// A counter of the process itself, which belongs to no operator.
    pub(crate) fn register(&self, name: &str) -> Counter {
        self.add_sheet(usize::MAX, 0).metric(name).counter()
    }

    pub(crate) fn total(&self, name: &str) -> u64 {
        let of_sheet = |sheet: &Arc<Sheet>| -> u64 {
            let instruments = lock(&sheet.instruments);
            let counters = instruments.counters.iter().map(|(key, counter)| (key, counter.get()));
            let gauges = instruments.gauges.iter().map(|(key, gauge)| (key, gauge.get().max(0) as u64));
            counters.chain(gauges).filter(|(key, _)| key.name == name).map(|(_, value)| value).sum()
        };
        lock(&self.sheets).iter().map(of_sheet).sum()
    }

    pub(crate) fn read(&self) -> ProcessFigures {
        let subtasks = lock(&self.sheets).iter().map(|sheet| sheet.read()).collect();
        ProcessFigures { system: system::read(), cpu_load: None, subtasks }
    }
}

/// The metrics of one worker's instance of one operator.
pub(crate) struct Sheet {
    node: usize,
    worker: usize,
    pub(crate) activity: Activity,
    is_source: AtomicBool,
    waiting: Mutex<Option<Waiting>>,
    instruments: Mutex<Instruments>,
}

#[derive(Default)]
struct Instruments {
    counters: BTreeMap<Key, Counter>,
    gauges: BTreeMap<Key, Gauge>,
    histograms: BTreeMap<Key, Histogram>,
}

impl Sheet {
    pub(crate) fn metric(&self, name: &str) -> Metric<'_> {
        Metric { sheet: self, key: Key::new(Scope::Operator, name) }
    }

    pub(crate) fn set_source(&self) {
        self.is_source.store(true, Ordering::Relaxed);
    }

    /// A source with input that waits for its worker is held back by whatever that worker is doing.
    pub(crate) fn woken(&self) {
        if self.is_source.load(Ordering::Relaxed) {
            self.activity.hold();
        }
    }

    pub(crate) fn set_waiting(&self, what: Option<&str>) {
        let mut waiting = lock(&self.waiting);
        if waiting.as_ref().map(|waiting| waiting.what.as_str()) != what {
            *waiting = what.map(|what| Waiting { what: what.to_owned(), since: time::now() });
        }
    }

    fn read(&self) -> Subtask {
        let all = lock(&self.instruments);
        let counters = all.counters.iter().map(|(key, counter)| (key, Value::Whole(counter.get() as i64)));
        let gauges = all.gauges.iter().map(|(key, gauge)| (key, Value::Whole(gauge.get())));
        let histograms = all.histograms.iter().map(|(key, histogram)| (key, histogram.read()));
        let readings = counters.chain(gauges).chain(histograms);
        Subtask {
            node: self.node,
            worker: self.worker,
            times: self.activity.times(),
            waiting: lock(&self.waiting).clone(),
            readings: readings.map(|(key, value)| Reading { key: key.clone(), value }).collect(),
        }
    }
}

/// Describes a metric of an operator's instance. Asking twice for the same one gives the same number.
///
/// `/metrics` shows it as `flink_taskmanager_job_task_operator_NAME`, labelled with its operator and worker.
///
/// ```
/// fn count_retry(context: &flott_runtime::Context, server: &str) {
///     context.metric("numRetries").label("server", server).counter().add(1);
/// }
/// ```
#[must_use = "a metric exists once it is made a counter, a gauge or a histogram"]
pub struct Metric<'a> {
    sheet: &'a Sheet,
    key: Key,
}

impl Metric<'_> {
    /// Adds a label. Each value makes a series that lasts as long as the job, so keep them few.
    pub fn label(mut self, name: &str, value: impl Into<String>) -> Self {
        self.key.labels.push((name.to_owned(), value.into()));
        self
    }

    /// Shows it as `flink_taskmanager_job_NAME` instead.
    pub fn of_job(mut self) -> Self {
        self.key.scope = Scope::Job;
        self
    }

    /// The counter so described.
    pub fn counter(self) -> Counter {
        lock(&self.sheet.instruments).counters.entry(self.key).or_default().clone()
    }

    /// The gauge so described.
    pub fn gauge(self) -> Gauge {
        lock(&self.sheet.instruments).gauges.entry(self.key).or_default().clone()
    }

    /// The histogram so described.
    pub fn histogram(self) -> Histogram {
        lock(&self.sheet.instruments).histograms.entry(self.key).or_default().clone()
    }

    /// A gauge for a watermark, which starts before all time.
    pub(crate) fn watermark(self) -> Gauge {
        let gauge = self.gauge();
        gauge.set(time::NO_TIME);
        gauge
    }
}
