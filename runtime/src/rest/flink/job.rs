//! The routes about the job as a whole.

use axum::Json as Body;
use axum::extract::Query;
use serde::Deserialize;
use serde_json::{Value, json};

use super::vertices::{summary, task_counts};
use super::{Json, zero_unless};
use crate::rest::record::State;
use crate::rest::view::View;

const JOB_STATES: [&str; 11] = [
    "INITIALIZING",
    "CREATED",
    "RUNNING",
    "FAILING",
    "FAILED",
    "CANCELLING",
    "CANCELED",
    "FINISHED",
    "RESTARTING",
    "SUSPENDED",
    "RECONCILING",
];

pub(super) async fn list(view: View) -> Json {
    Body(json!({"jobs": [{"id": view.monitor.job_id, "status": view.record.state}]}))
}

pub(super) async fn status(view: View) -> Json {
    Body(json!({"status": view.record.state}))
}

pub(super) async fn overview(view: View) -> Json {
    let total = view.vertices().len() * view.parallelism();
    let counts = task_counts(&view, total);
    let counts =
        counts.as_object().into_iter().flatten().map(|(state, count)| (state.to_lowercase(), count.clone()));
    Body(json!({"jobs": [{
        "jid": view.monitor.job_id,
        "name": view.settings().job_name,
        "jobType": "STREAMING",
        "state": view.record.state,
        "start-time": view.record.started(),
        "end-time": view.end_time(),
        "duration": view.duration_from(view.record.started()),
        "last-modification": view.record.since(),
        "tasks": counts.chain([("total".to_owned(), total.into())]).collect::<Value>(),
        "pending-operators": 0,
    }]}))
}

pub(super) async fn details(view: View) -> Json {
    let entered: Vec<_> = view.record.entered.iter().map(|(state, &time)| (state.name(), time)).collect();
    let entered = entered.iter().map(|(state, time)| (state.as_str(), *time));
    Body(json!({
        "jid": view.monitor.job_id,
        "name": view.settings().job_name,
        "isStoppable": false,
        "state": view.record.state,
        "job-type": "STREAMING",
        "start-time": view.record.started(),
        "end-time": view.end_time(),
        "duration": view.duration_from(view.record.started()),
        "maxParallelism": view.settings().key_groups,
        "now": view.now,
        "timestamps": zero_unless(&JOB_STATES, entered.chain([("CREATED", view.record.started())])),
        "vertices": view.vertices().iter().map(|vertex| summary(&view, vertex)).collect::<Value>(),
        "status-counts": task_counts(&view, view.vertices().len()),
        "plan": describe_plan(&view),
        "pending-operators": 0,
    }))
}

pub(super) async fn plan(view: View) -> Json {
    Body(json!({"plan": describe_plan(&view)}))
}

fn describe_plan(view: &View) -> Value {
    let nodes = view.vertices().iter().map(|vertex| {
        let inputs = view.record.plan.inputs_of(vertex).enumerate().map(|(num, (input, ship))| {
            json!({"num": num, "id": input.id(), "ship_strategy": ship, "exchange": "pipelined_bounded"})
        });
        let mut node = json!({
            "id": vertex.id(),
            "parallelism": view.parallelism(),
            "operator": "",
            "operator_strategy": "",
            // Flink's clients show this field as HTML.
            "description": vertex.name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            "optimizer_properties": {},
        });
        if !vertex.inputs.is_empty() {
            node["inputs"] = inputs.collect();
        }
        node
    });
    let nodes: Value = nodes.collect();
    json!({"jid": view.monitor.job_id, "name": view.settings().job_name, "type": "STREAMING", "nodes": nodes})
}

pub(super) async fn config(view: View) -> Json {
    let settings = view.settings();
    Body(json!({
        "jid": view.monitor.job_id,
        "name": settings.job_name,
        "execution-config": {
            "restart-strategy": settings.restart.name(),
            "job-parallelism": view.parallelism(),
            "object-reuse-mode": false,
            "user-config": settings.in_force(),
        },
    }))
}

#[derive(Deserialize)]
pub(super) struct Limit {
    #[serde(rename = "maxExceptions")]
    most: Option<usize>,
}

pub(super) async fn exceptions(Query(limit): Query<Limit>, view: View) -> Json {
    let entries = view.record.failures.iter().take(limit.most.unwrap_or(usize::MAX)).map(|failure| {
        json!({
            "exceptionName": failure.kind,
            "stacktrace": format!("{}: {}", failure.kind, failure.message),
            "timestamp": failure.time,
            "failureLabels": {},
            "concurrentExceptions": [],
        })
    });
    let truncated = entries.len() < view.record.failure_count;
    Body(json!({"exceptionHistory": {"entries": entries.collect::<Value>(), "truncated": truncated}}))
}

pub(super) async fn result(view: View) -> Json {
    let status = match view.record.state {
        State::Finished => "SUCCEEDED",
        State::Canceled => "CANCELED",
        State::Failed => "FAILED",
        _ => return Body(json!({"status": {"id": "IN_PROGRESS"}})),
    };
    Body(json!({
        "status": {"id": "COMPLETED"},
        "job-execution-result": {
            "id": view.monitor.job_id,
            "application-status": status,
            "accumulator-results": {},
            "net-runtime": view.duration_from(view.record.started()),
        },
    }))
}

/// A job has metrics, but no accumulators.
pub(super) async fn accumulators() -> Json {
    Body(
        json!({"job-accumulators": [], "user-task-accumulators": [], "serialized-user-task-accumulators": {}}),
    )
}
