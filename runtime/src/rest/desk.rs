//! An attempt's side of the REST API.

use std::collections::HashMap;
use std::mem;
use std::os::fd::RawFd;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::thread;

use super::line::{Answer, Down, Ending, Question, Up};
use super::route::Route;
use super::{Ends, Event, Order, Plan, Reply, Request, Restored, Server};
use crate::cluster::{Cluster, Inquirer};
use crate::config::Settings;
use crate::metrics::Figures;
use crate::{Error, JobHandle, Result, Waker, lock};

/// What one process of one attempt has for the monitor, and has from it.
#[derive(Default)]
pub(crate) struct Desk(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// Only process 0 has one, and only if the job serves REST.
    line: Option<Sender<Up>>,
    /// Set once the processes have found each other.
    others: Option<Inquirer>,
    routes: HashMap<String, Arc<dyn Route>>,
    panels: Vec<&'static str>,
    orders: Vec<Order>,
    coordinator: Option<Waker>,
}

/// Runs `attempt` in the sight of the monitor: that of the parent whose pipes are `inherited`, or else one here.
pub(crate) fn attend(
    settings: &Settings,
    handle: &JobHandle,
    inherited: Option<[RawFd; 2]>,
    attempt: impl FnOnce() -> Result,
) -> Result {
    let server = if inherited.is_none() { Server::start(settings)? } else { None };
    let ends = inherited.map(Ends::inherit).or_else(|| server.as_ref().map(Server::attach));
    let heeding = handle.clone();
    let line = ends.map(|ends| ends?.tend(move |message| heed(&heeding, message))).transpose();
    let (line, speaker) = line.map_err(|cause| Error::io("reach the REST server", cause))?.unzip();
    lock(&handle.desk().0).line = line;
    if settings.processes() > 1 {
        handle.desk().tell(Event::Awaiting("the job's other processes".to_owned()));
    }

    let outcome = attempt();
    handle.desk().tell(Event::Ended(Ending::of(&outcome)));
    drop(mem::take(&mut *lock(&handle.desk().0)));
    speaker.into_iter().for_each(|speaker| drop(speaker.join()));
    match outcome {
        Err(Error::Cancelled) => {
            tracing::info!("the job was cancelled");
            Ok(())
        }
        outcome => outcome,
    }
}

fn heed(handle: &JobHandle, message: Down) {
    match message {
        Down::Cancel => handle.cancel(),
        Down::Savepoint(order) => {
            let mut desk = lock(&handle.desk().0);
            desk.orders.push(order);
            desk.coordinator.iter().for_each(Waker::wake);
        }
        Down::Ask(id, question) => {
            // A slow route must not keep a cancellation waiting. If no thread can be had, the asker times out.
            let handle = handle.clone();
            let _ = thread::Builder::new().name("flott-answer".to_owned()).spawn(move || {
                let answer = match &question {
                    Question::Figures => Answer::Figures(figures(&handle)),
                    Question::Route(request) => Answer::Route(handle.desk().reply(request)),
                };
                handle.desk().send(Up::Answer(id, answer));
            });
        }
    }
}

fn figures(handle: &JobHandle) -> Figures {
    let others = handle.desk().ask_others(&Question::Figures);
    let others = others.into_iter().map(|bytes| bincode::deserialize(&bytes?).ok());
    Figures([Some(handle.metrics().read())].into_iter().chain(others).collect())
}

impl Desk {
    /// Lets process 0 ask the others, and has those answer.
    pub(crate) fn join(handle: &JobHandle, cluster: &Cluster) {
        let answering = handle.clone();
        let others = cluster.inquirer(move |question| match bincode::deserialize(question).ok()? {
            Question::Figures => bincode::serialize(&answering.metrics().read()).ok(),
            Question::Route(request) => answering.desk().route(&request.path)?.part(&request),
        });
        lock(&handle.desk().0).others = Some(others);
        handle.desk().tell(Event::Awaiting("its state to be restored and its operators to open".to_owned()));
    }

    pub(crate) fn tell(&self, event: Event) {
        self.send(Up::Event(event));
    }

    pub(crate) fn tell_running(&self, plan: Plan, restored: Option<Restored>) {
        let panels = lock(&self.0).panels.iter().map(|&script| script.to_owned()).collect();
        self.tell(Event::Running { plan, panels, restored });
    }

    /// Has `coordinator` woken whenever an order comes.
    pub(crate) fn wake_on_orders(&self, coordinator: Waker) {
        lock(&self.0).coordinator = Some(coordinator);
    }

    pub(crate) fn take_orders(&self) -> Vec<Order> {
        mem::take(&mut lock(&self.0).orders)
    }

    pub(super) fn add_route(&self, path: &str, route: Arc<dyn Route>) {
        lock(&self.0).routes.entry(format!("/{}", path.trim_matches('/'))).or_insert(route);
    }

    pub(super) fn add_panel(&self, script: &'static str) {
        let panels = &mut lock(&self.0).panels;
        if !panels.contains(&script) {
            panels.push(script);
        }
    }

    fn send(&self, message: Up) {
        if let Some(line) = &lock(&self.0).line {
            let _monitor_is_gone = line.send(message);
        }
    }

    fn route(&self, path: &str) -> Option<Arc<dyn Route>> {
        lock(&self.0).routes.get(path).cloned()
    }

    fn ask_others(&self, question: &Question) -> Vec<Option<Vec<u8>>> {
        let others = lock(&self.0).others.clone();
        let question = bincode::serialize(question).expect("a question is plain data");
        others.map_or_else(Vec::new, |others| others.ask(question))
    }

    fn reply(&self, request: &Request) -> Reply {
        let Some(route) = self.route(&request.path) else {
            return Reply::error(404, format!("Not found: {}", request.path));
        };
        let others = self.ask_others(&Question::Route(request.clone()));
        route
            .reply(request, others)
            .unwrap_or_else(|| Reply::error(503, "A process of the job did not answer."))
    }
}
