//! The routes that act on the job: savepoints, stop and cancel.

use std::sync::Arc;

use axum::Json as Body;
use axum::body::Bytes;
use axum::extract::{Path, Query, State as Shared};
use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Answer, Json};
use crate::rest::line::Down;
use crate::rest::monitor::{Monitor, random_id};
use crate::rest::record::State;
use crate::rest::{Order, Reply, Then};
use crate::storage;

type Accepted = Result<(StatusCode, Json), Reply>;

/// The body of both requests, which Flink spells differently. A misspelt field must not pass for an absent one.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wish {
    #[serde(rename = "target-directory", alias = "targetDirectory")]
    folder: Option<String>,
    #[serde(rename = "cancel-job")]
    cancel: Option<bool>,
    drain: Option<bool>,
    /// Chosen by a client that may repeat its request.
    #[serde(rename = "triggerId")]
    trigger: Option<String>,
    /// There is only one format.
    #[serde(rename = "formatType")]
    _format: Option<String>,
}

fn parse<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T, Reply> {
    match body.trim_ascii() {
        [] => Ok(T::default()),
        body => {
            serde_json::from_slice(body).map_err(|cause| Reply::error(400, format!("Bad request: {cause}.")))
        }
    }
}

pub(super) async fn savepoint(Shared(monitor): Shared<Arc<Monitor>>, body: Bytes) -> Accepted {
    let wish: Wish = parse(&body)?;
    if wish.drain == Some(true) {
        return Err(Reply::error(400, "A savepoint cannot drain the job. POST to its /stop."));
    }
    let then = if wish.cancel == Some(true) { Then::Cancel } else { Then::Continue };
    order(monitor, wish, then).await
}

pub(super) async fn stop(Shared(monitor): Shared<Arc<Monitor>>, body: Bytes) -> Accepted {
    let wish: Wish = parse(&body)?;
    let then = if wish.drain == Some(true) { Then::Drain } else { Then::Stop };
    order(monitor, wish, then).await
}

/// Whatever can be known to fail is refused here, because `flink` cannot show the cause of a later failure.
async fn order(monitor: Arc<Monitor>, wish: Wish, then: Then) -> Accepted {
    let Some(folder) = wish.folder.or_else(|| monitor.settings.savepoint_dir.clone()) else {
        let message = "No folder for the savepoint: name one, or set execution.checkpointing.savepoint-dir.";
        return Err(Reply::error(400, message));
    };
    let trigger = wish.trigger.map_or_else(random_id, Ok).map_err(|cause| Reply::error(500, cause))?;
    if trigger.is_empty() || !trigger.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Reply::error(400, "A triggerId is written in hexadecimal digits."));
    }
    let accepted = (StatusCode::ACCEPTED, Body(json!({"request-id": trigger})));
    if then == Then::Drain {
        check_drainable(&monitor).await?;
    }
    let (probed, options) = (folder.clone(), monitor.settings.storage_options.clone());
    let probe = tokio::task::spawn_blocking(move || storage::probe(&probed, &options)).await;
    probe.map_err(|cause| Reply::error(500, cause))?.map_err(|cause| Reply::error(400, cause))?;

    monitor.change(|inner| {
        let record = &mut inner.record;
        if let Some(known) = record.triggers.iter().find(|known| known.id == trigger) {
            let taken = || Reply::error(409, "That triggerId belongs to a request of another kind.");
            return if known.then == then { Ok(accepted) } else { Err(taken()) };
        } else if record.state != State::Running {
            return Err(Reply::error(409, format!("The job is {}, not RUNNING.", record.state.name())));
        } else if record.is_stopping() {
            return Err(Reply::error(409, "The job is already stopping."));
        } else if record.has_too_many_triggers() {
            return Err(Reply::error(429, "Too many savepoints are under way."));
        }
        record.add_trigger(trigger.clone(), then);
        inner.send(Down::Savepoint(Order { trigger, folder, then }));
        Ok(accepted)
    })
}

/// Draining ends every source, so records that wait for a table would meet only a part of it.
async fn check_drainable(monitor: &Arc<Monitor>) -> Result<(), Reply> {
    let view = monitor.view().await;
    let mut waits = view.figures.subtasks().filter_map(|task| task.waiting.as_ref());
    waits.find(|waiting| waiting.is_notable(view.now)).map_or(Ok(()), |waiting| {
        let message = format!(
            "The job cannot be drained while it waits for {}. Stop it without draining.",
            waiting.what
        );
        Err(Reply::error(409, message))
    })
}

pub(super) async fn outcome(Shared(monitor): Shared<Arc<Monitor>>, Path(id): Path<String>) -> Answer {
    monitor.change(|inner| {
        let Some(trigger) = inner.record.triggers.iter_mut().find(|trigger| trigger.id == id) else {
            return Err(Reply::error(404, format!("There is no savepoint operation with triggerId={id}.")));
        };
        let operation = match trigger.outcome.as_ref().filter(|_| trigger.is_settled) {
            None => return Ok(Body(json!({"status": {"id": "IN_PROGRESS"}, "operation": null}))),
            Some(Ok(location)) => json!({"location": location}),
            Some(Err(cause)) => json!({"failure-cause": {"class": "flott.Savepoint", "stack-trace": cause}}),
        };
        trigger.is_read = true;
        Ok(Body(json!({"status": {"id": "COMPLETED"}, "operation": operation})))
    })
}

#[derive(Deserialize)]
pub(super) struct Termination {
    mode: Option<String>,
}

pub(super) async fn cancel(
    Shared(monitor): Shared<Arc<Monitor>>,
    Query(how): Query<Termination>,
) -> Accepted {
    if how.mode.is_some_and(|mode| !mode.eq_ignore_ascii_case("cancel")) {
        return Err(Reply::error(400, "The only mode is cancel. To stop the job, POST to its /stop."));
    }
    monitor.change(|inner| {
        match inner.record.state {
            State::Cancelling | State::Canceled => {}
            state if state.is_final() => {
                return Err(Reply::error(409, format!("The job has already ended as {}.", state.name())));
            }
            _ => inner.cancel(),
        }
        Ok((StatusCode::ACCEPTED, Body(json!({}))))
    })
}
