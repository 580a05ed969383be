//! The routes about the cluster and its processes.

use axum::Json as Body;
use axum::extract::Path;
use serde_json::{Value, json};

use super::{Answer, Json, merged};
use crate::metrics::ProcessFigures;
use crate::rest::Reply;
use crate::rest::record::State;
use crate::rest::view::{View, task_manager_id};

/// The release of Flink whose API this is. Clients choose their requests by it.
const FLINK_VERSION: &str = "2.3.0";
const REVISION: &str = concat!("flott ", env!("CARGO_PKG_VERSION"));

pub(super) async fn config() -> Json {
    Body(json!({
        "refresh-interval": 1000,
        "timezone-name": "Coordinated Universal Time",
        "timezone-offset": 0,
        "flink-version": FLINK_VERSION,
        "flink-revision": REVISION,
        "features": {"web-submit": false, "web-cancel": true, "web-rescale": false, "web-history": false},
    }))
}

pub(super) async fn overview(view: View) -> Json {
    let (state, processes) = (view.record.state, view.processes().count());
    Body(json!({
        "taskmanagers": processes,
        "slots-total": processes * view.settings().workers,
        "slots-available": 0,
        "jobs-running": u8::from(!state.is_final()),
        "jobs-finished": u8::from(state == State::Finished),
        "jobs-cancelled": u8::from(state == State::Canceled),
        "jobs-failed": u8::from(state == State::Failed),
        "flink-version": FLINK_VERSION,
        "flink-commit": REVISION,
    }))
}

pub(super) async fn configuration(view: View) -> Json {
    Body(view.settings().in_force().iter().map(|(key, value)| json!({"key": key, "value": value})).collect())
}

pub(super) async fn processes(view: View) -> Json {
    let all: Value = view.processes().map(|(index, process)| describe(&view, index, process)).collect();
    Body(json!({"taskmanagers": all}))
}

pub(super) async fn process(Path(id): Path<String>, view: View) -> Answer {
    let (index, process) = find(&view, &id)?;
    let slot = json!({"jobId": view.monitor.job_id, "assignedTasks": view.vertices().len()});
    let more = json!({"allocatedSlots": vec![slot; view.settings().workers]});
    Ok(Body(merged(describe(&view, index, process), more)))
}

pub(super) fn find<'a>(view: &'a View, id: &str) -> Result<(usize, &'a ProcessFigures), Reply> {
    let found = view.processes().find(|(index, _)| task_manager_id(*index) == id);
    found.ok_or_else(|| Reply::error(404, format!("Could not find TaskExecutor {id}.")))
}

fn describe(view: &View, index: usize, process: &ProcessFigures) -> Value {
    let (system, workers) = (&process.system, view.settings().workers);
    let port =
        view.endpoint(index).strip_prefix(view.host(index)).and_then(|rest| rest.get(1..)?.parse().ok());
    json!({
        "id": task_manager_id(index),
        "path": view.endpoint(index),
        "pid": system.pid,
        "dataPort": port.unwrap_or(-1),
        "jmxPort": -1,
        "timeSinceLastHeartbeat": system.time,
        "slotsNumber": workers,
        "freeSlots": 0,
        "assignedTasks": workers * view.vertices().len(),
        "hardware": {"cpuCores": system.cores, "physicalMemory": system.physical_memory},
    })
}
