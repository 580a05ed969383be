//! The dashboard's files, and `/status`, which is all that it needs to know in one reply.

mod status;
mod timeline;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

pub(super) use self::status::status;
pub(super) use self::timeline::Timeline;
use super::monitor::Monitor;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each with its path and its type.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/dashboard/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/dashboard/logo.svg", "image/svg+xml", include_str!("page/logo.svg")),
    ("/dashboard/api.js", SCRIPT, include_str!("page/api.js")),
    ("/dashboard/charts.js", SCRIPT, include_str!("page/charts.js")),
    ("/dashboard/graph.js", SCRIPT, include_str!("page/graph.js")),
    ("/dashboard/main.js", SCRIPT, include_str!("page/main.js")),
    ("/dashboard/ui.js", SCRIPT, include_str!("page/ui.js")),
];

pub(super) fn files() -> Router<Arc<Monitor>> {
    let router = Router::new().route("/dashboard/panels/{index}", get(panel));
    FILES.iter().fold(router, |router, &(path, kind, text)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}

async fn panel(State(monitor): State<Arc<Monitor>>, Path(index): Path<usize>) -> impl IntoResponse {
    let script = monitor.lock().record.panels.get(index).cloned();
    script.map(|script| ([(CONTENT_TYPE, SCRIPT)], script)).ok_or(StatusCode::NOT_FOUND)
}
