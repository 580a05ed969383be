//! The reply of `/status`. Its types are spelt out for the page in `page/types.js`.

use axum::Json;
use serde_json::{Value, json};

use crate::metrics::{self, Subtask};
use crate::rest::Vertex;
use crate::rest::flink::describe_checkpoint;
use crate::rest::record::State;
use crate::rest::view::View;
use crate::time::{END_OF_TIME, NO_TIME};

pub(in crate::rest) async fn status(view: View) -> Json<Value> {
    let (record, settings) = (&view.record, view.settings());
    let checkpoints =
        record.checkpoints.history.iter().map(|checkpoint| describe_checkpoint(&view, checkpoint));
    let failures =
        record.failures.iter().map(|failure| json!({"time": failure.time, "message": failure.message}));
    Json(json!({
        "id": view.monitor.job_id,
        "name": settings.job_name,
        "state": record.state,
        "now": view.now,
        "started": record.started(),
        "restarts": record.restarts,
        "workers": view.parallelism(),
        "processes": settings.processes(),
        "waiting": waits(&view),
        "vertices": view.vertices().iter().map(|vertex| describe(&view, vertex)).collect::<Value>(),
        "timeline": view.monitor.lock().timeline,
        "checkpointing": settings.checkpoint_dir.is_some(),
        "checkpoints": checkpoints.collect::<Value>(),
        "failures": failures.collect::<Value>(),
        "panels": record.panels.len(),
    }))
}

/// Who waits for what, and since when.
fn waits(view: &View) -> Value {
    let of_job = |what: &str, since| json!({"who": "The job", "what": what, "since": since});
    let start = view.record.awaiting.iter().map(|what| of_job(what, Some(view.record.since())));
    let silent = (0..view.settings().processes())
        .filter(|&index| view.record.state == State::Running && view.processes().all(|(own, _)| own != index))
        .map(|index| of_job(&format!("process {index}, which does not answer"), None));
    let operators = view.vertices().iter().filter_map(|vertex| {
        let waits = view.subtasks(vertex).into_iter().filter_map(|task| task.waiting.as_ref());
        let longest =
            waits.filter(|waiting| waiting.is_notable(view.now)).min_by_key(|waiting| waiting.since)?;
        Some(json!({"who": vertex.name, "what": longest.what, "since": longest.since}))
    });
    start.chain(silent).chain(operators).collect()
}

fn describe(view: &View, vertex: &Vertex) -> Value {
    let subtasks = view.subtasks(vertex);
    let values = |name| subtasks.iter().filter_map(move |task| task.get(name)).map(metrics::Value::real);
    let sum = |name| values(name).reduce(|sum, value| sum + value);
    let worst = |name| values(name).reduce(f64::max).map(|millis| millis / 1000.0);
    let watermark_of = |task: &&Subtask| match task.get("currentOutputWatermark")? {
        metrics::Value::Whole(time) => Some(time).filter(|&time| time != NO_TIME),
        _ => None,
    };
    // A worker that has no partition has no watermark either, and holds nothing back.
    let watermark = subtasks.iter().filter_map(watermark_of).min();
    let inputs =
        view.record.plan.inputs_of(vertex).map(|(input, ship)| json!({"id": input.id(), "ship": ship}));
    json!({
        "id": vertex.id(),
        "name": vertex.name,
        "kind": vertex.kind,
        "inputs": inputs.collect::<Value>(),
        "recordsIn": sum("numRecordsIn"),
        "recordsOut": sum("numRecordsOut"),
        "rateIn": sum("numRecordsInPerSecond"),
        "rateOut": sum("numRecordsOutPerSecond"),
        "broadcastIn": values("numRecordsInBroadcast").reduce(f64::max),
        "stateSize": values("broadcastStateSize").reduce(f64::max),
        "busy": worst("busyTimeMsPerSecond"),
        "backPressured": worst("backPressuredTimeMsPerSecond"),
        "watermark": watermark.filter(|&time| time != END_OF_TIME),
        "ended": watermark == Some(END_OF_TIME),
        "late": sum("numLateRecordsDropped"),
        "held": sum("numRecordsWaiting"),
        "backlog": sum("pendingRecords"),
    })
}
