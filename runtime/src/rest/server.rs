//! The HTTP server, from binding its port to the last reply.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{self, DefaultBodyLimit, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::middleware::{from_fn_with_state, map_request, map_response};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing};
use tokio::sync::oneshot;

use super::line::{Answer, Question};
use super::monitor::Monitor;
use super::record::State as JobState;
use super::{Ends, Reply, Request, dashboard, flink, guard, prometheus};
use crate::config::{RestSettings, Settings};
use crate::{Error, Result};

/// How long a job that has ended waits for the outcome of its savepoint to be fetched.
const LINGER: Duration = Duration::from_secs(5);

/// How long replies that are under way at the end may take.
const LAST_REPLIES: Duration = Duration::from_secs(1);

/// Serves a job until it is dropped.
pub(crate) struct Server {
    monitor: Arc<Monitor>,
    running: Option<Running>,
}

/// The server's thread, which ends when the sender is dropped.
type Running = (oneshot::Sender<()>, JoinHandle<()>);

impl Server {
    /// Gives `None` unless the job serves REST and this is its process 0.
    pub(crate) fn start(settings: &Settings) -> Result<Option<Self>> {
        let Some(rest) = settings.rest.as_ref().filter(|_| settings.process() == 0) else { return Ok(None) };
        let (listener, monitor) = (bind(rest)?, Arc::new(Monitor::new(settings.clone())?));
        let (address, running) = spawn(listener, rest, monitor.clone())
            .map_err(|cause| Error::io("start the REST server", cause))?;
        tracing::info!("the dashboard and the REST API of job {} are at http://{address}", monitor.job_id);
        Ok(Some(Self { monitor, running: Some(running) }))
    }

    /// Begins an attempt, which must be given these ends of its line.
    pub(crate) fn attach(&self) -> io::Result<Ends> {
        self.monitor.attach()
    }

    /// Says that the attempt has failed and another will follow, unless `on_cancel` is called before.
    pub(crate) fn restarting(&self, cause: &str, on_cancel: impl FnOnce() + Send + 'static) {
        self.monitor.detach(cause);
        self.monitor.restart(on_cancel);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.monitor.detach("the job's process has ended");
        self.monitor.change(|inner| {
            if inner.record.state == JobState::Failing {
                inner.record.enter(JobState::Failed);
            }
        });
        self.monitor
            .wait_while(LINGER, |inner| inner.record.triggers.front().is_some_and(|last| !last.is_read));
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn bind(rest: &RestSettings) -> Result<TcpListener> {
    let (first, last) = (*rest.ports.start(), *rest.ports.end());
    let place = if first == last { format!("port {first}") } else { format!("ports {first} to {last}") };
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::settings(format!("cannot serve REST on {}, {place}: {cause}", rest.host))
    };
    let found: Vec<_> = (rest.host.as_str(), 0).to_socket_addrs().map_err(|cause| refuse(&cause))?.collect();
    if !found.iter().all(|address| guard::may_listen(rest, address.ip())) {
        return Err(refuse(
            &"other hosts could stop the job. Give it a token by FLOTT_REST_TOKEN or --rest-token-file, or say \
              --rest-without-token",
        ));
    }
    // Clients that are told `localhost` mostly try IPv4, and a port that is taken there must not seem free.
    let ip = found.iter().map(SocketAddr::ip).min().ok_or_else(|| refuse(&"the name has no address"))?;
    let candidates: Vec<_> = rest.ports.clone().map(|port| SocketAddr::new(ip, port)).collect();
    TcpListener::bind(&*candidates).map_err(|cause| refuse(&cause))
}

fn spawn(
    listener: TcpListener,
    rest: &RestSettings,
    monitor: Arc<Monitor>,
) -> io::Result<(SocketAddr, Running)> {
    let (address, router) = (listener.local_addr()?, router(rest, monitor.clone()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _inside = runtime.enter();
        tokio::net::TcpListener::from_std(listener)?
    };
    let (stop, stopped) = oneshot::channel::<()>();
    let serve = move || {
        runtime.block_on(async {
            let (close, closed) = oneshot::channel::<()>();
            let server = axum::serve(listener, router).with_graceful_shutdown(async { _ = closed.await });
            let server = tokio::spawn(server.into_future());
            tokio::select! {
                _ = stopped => drop(close),
                () = monitor.sample_every_second() => {}
            }
            let _ = tokio::time::timeout(LAST_REPLIES, server).await;
        });
        runtime.shutdown_background();
    };
    Ok((address, (stop, thread::Builder::new().name("flott-rest".to_owned()).spawn(serve)?)))
}

fn router(rest: &RestSettings, monitor: Arc<Monitor>) -> Router {
    let api = flink::routes(&monitor)
        .route("/metrics", routing::get(prometheus::metrics))
        .route("/status", routing::get(dashboard::status))
        .fallback(ask_the_job);
    let api = api
        .clone()
        .nest("/v1", api)
        .layer(DefaultBodyLimit::max(rest.max_body))
        .layer(map_response(in_flinks_form))
        .layer(from_fn_with_state(Arc::new(rest.clone()), guard::admit));
    // The dashboard's files say nothing of the job, and a browser must have them before it can ask for the token.
    let all = api.merge(dashboard::files()).layer(map_response(guard::protect)).with_state(monitor);
    // A router's own layers run after it has chosen the route.
    Router::new().fallback_service(all).layer(map_request(without_last_slash))
}

/// Flink takes `/jobs/` for `/jobs`.
async fn without_last_slash(mut request: extract::Request) -> extract::Request {
    let uri = request.uri();
    if let Some(path) = uri.path().strip_suffix('/').filter(|path| !path.is_empty())
        && let Ok(trimmed) = format!("{path}?{}", uri.query().unwrap_or_default()).parse()
    {
        *request.uri_mut() = trimmed;
    }
    request
}

async fn ask_the_job(State(monitor): State<Arc<Monitor>>, method: Method, uri: Uri, body: Bytes) -> Reply {
    let body = match method {
        Method::GET => None,
        Method::POST => Some(body.into()),
        _ => return Reply::error(404, format!("Not found: {method} {}", uri.path())),
    };
    let request =
        Request { path: uri.path().to_owned(), query: uri.query().unwrap_or_default().to_owned(), body };
    match monitor.ask(Question::Route(request)).await {
        Some(Answer::Route(reply)) => reply,
        _ => match monitor.lock().record.state {
            JobState::Running => Reply::error(503, "The job did not answer."),
            state => Reply::error(503, format!("The job is {}.", state.name())),
        },
    }
}

/// Rewrites the refusals that axum makes by itself, which are plain text.
async fn in_flinks_form(response: Response) -> Response {
    let status = response.status();
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if status.is_success() || is_json {
        return response;
    }
    let text = axum::body::to_bytes(response.into_body(), 1 << 16).await.unwrap_or_default();
    let message = match status {
        StatusCode::PAYLOAD_TOO_LARGE => {
            "The body is larger than rest.server.max-content-length allows.".into()
        }
        _ if text.is_empty() => status.to_string().into(),
        _ => String::from_utf8_lossy(&text),
    };
    Reply::error(status.as_u16(), message).into_response()
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(header::CONTENT_TYPE, "application/json")], self.json).into_response()
    }
}
