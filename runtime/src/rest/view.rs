//! The job at one moment, which is what most routes describe.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::monitor::Monitor;
use super::record::{Record, State};
use super::{Reply, Vertex};
use crate::Time;
use crate::config::Settings;
use crate::metrics::{Figures, ProcessFigures, Subtask, Value};

pub(super) struct View {
    pub(super) monitor: Arc<Monitor>,
    pub(super) record: Record,
    /// Empty unless the job is running.
    pub(super) figures: Figures,
    pub(super) now: Time,
}

impl FromRequestParts<Arc<Monitor>> for View {
    type Rejection = Reply;

    async fn from_request_parts(_: &mut Parts, monitor: &Arc<Monitor>) -> Result<Self, Reply> {
        Ok(monitor.view().await)
    }
}

impl View {
    pub(super) fn settings(&self) -> &Settings {
        &self.monitor.settings
    }

    /// The workers of the whole job.
    pub(super) fn parallelism(&self) -> usize {
        self.settings().workers * self.settings().processes()
    }

    pub(super) fn vertices(&self) -> &[Vertex] {
        &self.record.plan.vertices
    }

    /// The instances of `vertex` whose process has answered, by worker.
    pub(super) fn subtasks(&self, vertex: &Vertex) -> Vec<&Subtask> {
        let mut subtasks: Vec<_> = self.figures.subtasks().filter(|task| task.node == vertex.node).collect();
        subtasks.sort_by_key(|task| task.worker);
        subtasks
    }

    /// The processes that have answered, each with its index.
    pub(super) fn processes(&self) -> impl Iterator<Item = (usize, &ProcessFigures)> {
        self.figures.0.iter().enumerate().filter_map(|(index, process)| Some((index, process.as_ref()?)))
    }

    pub(super) fn process_of(&self, worker: usize) -> usize {
        worker / self.settings().workers
    }

    /// Where a process is reached: by its entry in `--hosts`, or else where the job serves REST.
    pub(super) fn endpoint(&self, process: usize) -> &str {
        match (&self.settings().cluster, &self.settings().rest) {
            (Some(cluster), _) => &cluster.hosts[process],
            (None, rest) => rest.as_ref().map_or("localhost", |rest| &rest.host),
        }
    }

    pub(super) fn host(&self, process: usize) -> &str {
        let endpoint = self.endpoint(process);
        endpoint
            .rsplit_once(':')
            .filter(|_| self.settings().cluster.is_some())
            .map_or(endpoint, |(host, _)| host)
    }

    /// When the job ended, or Flink's -1.
    pub(super) fn end_time(&self) -> Time {
        if self.record.state.is_final() { self.record.since() } else { -1 }
    }

    /// The time from `start` to the job's end, or to now.
    pub(super) fn duration_from(&self, start: Time) -> Time {
        (if self.record.state.is_final() { self.record.since() } else { self.now }) - start
    }

    /// The metrics that Flink's JobManager has of itself.
    pub(super) fn cluster_metrics(&self) -> Vec<(&'static str, Value)> {
        let processes = self.processes().count() as i64;
        let metrics = [
            ("numRegisteredTaskManagers", processes),
            ("numRunningJobs", i64::from(!self.record.state.is_final())),
            ("taskSlotsAvailable", 0),
            ("taskSlotsTotal", processes * self.settings().workers as i64),
        ];
        metrics.map(|(name, value)| (name, Value::Whole(value))).into()
    }

    /// The metrics that Flink's JobManager has of a job. As there, -1 stands for what has not happened yet.
    pub(super) fn job_metrics(&self) -> Vec<(&'static str, Value)> {
        let (record, checkpoints) = (&self.record, &self.record.checkpoints);
        let time_in =
            |states: &[State]| if states.contains(&record.state) { self.now - record.since() } else { 0 };
        let last = checkpoints.newest();
        let (completed, failed, open) =
            (checkpoints.completed, checkpoints.failed, checkpoints.in_progress());
        let restored = checkpoints.last_restored.as_ref();
        let metrics = [
            ("uptime", time_in(&[State::Running])),
            ("downtime", time_in(&[State::Failing, State::Restarting])),
            ("runningTime", time_in(&[State::Running])),
            ("initializingTime", time_in(&[State::Initializing])),
            ("restartingTime", time_in(&[State::Restarting])),
            ("failingTime", time_in(&[State::Failing])),
            ("cancellingTime", time_in(&[State::Cancelling])),
            ("numRestarts", record.restarts.into()),
            ("totalNumberOfCheckpoints", (completed + failed + open) as i64),
            ("numberOfCompletedCheckpoints", completed as i64),
            ("numberOfFailedCheckpoints", failed as i64),
            ("numberOfInProgressCheckpoints", open as i64),
            ("lastCompletedCheckpointId", last.map_or(-1, |(checkpoint, _)| checkpoint.id as i64)),
            ("lastCheckpointDuration", last.map_or(-1, |(checkpoint, facts)| facts.time - checkpoint.began)),
            ("lastCheckpointCompletedTimestamp", last.map_or(-1, |(_, facts)| facts.time)),
            ("lastCheckpointSize", last.map_or(-1, |(_, facts)| facts.written_bytes as i64)),
            ("lastCheckpointFullSize", last.map_or(-1, |(_, facts)| facts.total_bytes as i64)),
            ("lastCheckpointRestoreTimestamp", restored.map_or(-1, |restored| restored.restore_timestamp)),
        ];
        metrics.map(|(name, value)| (name, Value::Whole(value))).into()
    }
}

/// What Flink would call a process.
pub(super) fn task_manager_id(process: usize) -> String {
    format!("process-{process}")
}

/// The metrics of a process. Those of its CPU keep Flink's names, which alerts know, although there is no JVM.
pub(super) fn process_metrics(process: &ProcessFigures) -> Vec<(&'static str, Value)> {
    let metrics = [
        ("Status.JVM.CPU.Load", process.cpu_load.map(Value::Real)),
        ("Status.JVM.CPU.Time", process.system.cpu_time.map(|time| Value::Whole(time.as_nanos() as i64))),
        ("Status.Memory.Resident", process.system.resident_memory.map(|bytes| Value::Whole(bytes as i64))),
    ];
    metrics.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
