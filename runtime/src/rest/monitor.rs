//! The server's side of the line to the job's current attempt.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use super::dashboard::Timeline;
use super::line::{Answer, Down, Ending, Question, Up};
use super::record::{Record, State};
use super::view::View;
use super::{Ends, Event};
use crate::config::Settings;
use crate::metrics::Figures;
use crate::{Result, lock, time};

/// Rates are averages over about this many seconds.
const RATE_WINDOW: usize = 5;

/// How many questions the job answers at a time. Each takes a thread there.
const MAX_QUESTIONS: usize = 8;

/// How long the job has to answer, which is longer than it gives its other processes.
const FIGURES_PATIENCE: Duration = Duration::from_secs(3);
const ROUTE_PATIENCE: Duration = Duration::from_secs(20);

/// How long the last words of an attempt that has ended may take to arrive.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub(super) struct Monitor {
    pub(super) job_id: String,
    pub(super) settings: Settings,
    inner: Mutex<Inner>,
    changed: Condvar,
    questions: Semaphore,
}

pub(super) struct Inner {
    pub(super) record: Record,
    pub(super) timeline: Timeline,
    /// Tells the attempt that is attached from those before it.
    attempt: u64,
    line: Option<Sender<Down>>,
    next_question: u64,
    asked: HashMap<u64, oneshot::Sender<Answer>>,
    /// One a second, oldest first.
    samples: VecDeque<Figures>,
    on_cancel: Option<Box<dyn FnOnce() + Send>>,
}

impl Inner {
    /// Says whether there is an attempt to send it to.
    pub(super) fn send(&self, message: Down) -> bool {
        self.line.as_ref().is_some_and(|line| line.send(message).is_ok())
    }

    /// Ends the job without a last checkpoint: the attempt if there is one, and otherwise the wait for the next.
    pub(super) fn cancel(&mut self) {
        self.record.enter(State::Cancelling);
        self.send(Down::Cancel);
        self.on_cancel.take().into_iter().for_each(|callback| callback());
    }

    fn hear(&mut self, message: Up) {
        match message {
            Up::Answer(id, answer) => drop(self.asked.remove(&id).map(|asker| asker.send(answer))),
            Up::Event(event) => {
                if matches!(event, Event::Ended(_)) {
                    self.line = None;
                    self.asked.clear();
                }
                self.record.note(event);
            }
        }
    }
}

/// Gives up the line when the thread that listens on it ends.
struct HangUp(Arc<Monitor>, u64);

impl HangUp {
    fn while_attached(&self, act: impl FnOnce(&mut Inner)) {
        self.0.change(|inner| (inner.attempt == self.1).then(|| act(inner)));
    }
}

impl Drop for HangUp {
    fn drop(&mut self) {
        self.while_attached(|inner| {
            inner.line = None;
            inner.asked.clear();
        });
    }
}

impl Monitor {
    pub(super) fn new(settings: Settings) -> Result<Self> {
        let inner = Inner {
            record: Record::new(),
            timeline: Timeline::default(),
            attempt: 0,
            line: None,
            next_question: 0,
            asked: HashMap::new(),
            samples: VecDeque::new(),
            on_cancel: None,
        };
        let (inner, changed) = (Mutex::new(inner), Condvar::new());
        Ok(Self { job_id: random_id()?, settings, inner, changed, questions: Semaphore::new(MAX_QUESTIONS) })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Inner) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub(super) fn wait_while(&self, limit: Duration, condition: impl Fn(&Inner) -> bool) {
        drop(self.changed.wait_timeout_while(self.lock(), limit, |inner| condition(inner)));
    }

    /// Opens the line to a new attempt, and gives that its ends.
    pub(super) fn attach(self: &Arc<Self>) -> io::Result<Ends> {
        let (ours, theirs) = Ends::pair()?;
        let attempt = self.change(|inner| {
            inner.attempt += 1;
            inner.attempt
        });
        let listener = HangUp(self.clone(), attempt);
        let (line, _) = ours.tend(move |message| listener.while_attached(|inner| inner.hear(message)))?;
        self.change(|inner| {
            inner.line = Some(line);
            if inner.record.state == State::Cancelling {
                inner.send(Down::Cancel);
            }
        });
        Ok(theirs)
    }

    /// Closes the line to an attempt that has ended. One that has not said how has crashed, as `crash` describes.
    pub(super) fn detach(&self, crash: &str) {
        self.wait_while(LAST_WORDS, |inner| inner.line.is_some());
        self.change(|inner| {
            (inner.line, inner.attempt) = (None, inner.attempt + 1);
            if inner.record.state != State::Failing && !inner.record.state.is_final() {
                let (kind, message) = ("flott.Crash".to_owned(), crash.to_owned());
                inner.record.end_attempt(Ending::Failed { kind, message });
            }
        });
    }

    /// Counts a restart. If the job is cancelled before that, `on_cancel` is called.
    pub(super) fn restart(&self, on_cancel: impl FnOnce() + Send + 'static) {
        self.change(|inner| {
            if inner.record.state.is_final() {
                return on_cancel();
            }
            inner.record.restarts += 1;
            inner.record.enter(State::Restarting);
            inner.record.awaiting = Some("the delay before its restart to pass".to_owned());
            inner.samples.clear();
            inner.on_cancel = Some(Box::new(on_cancel));
        });
    }

    /// Gives `None` unless the job runs and answers in time.
    pub(super) async fn ask(&self, question: Question) -> Option<Answer> {
        let patience = if matches!(question, Question::Figures) { FIGURES_PATIENCE } else { ROUTE_PATIENCE };
        let answer = async {
            let _turn = self.questions.acquire().await.ok()?;
            let (asker, answer) = oneshot::channel();
            self.change(|inner| {
                inner.next_question += 1;
                inner.asked.retain(|_, asker| !asker.is_closed());
                if inner.record.state == State::Running
                    && inner.send(Down::Ask(inner.next_question, question))
                {
                    inner.asked.insert(inner.next_question, asker);
                }
            });
            answer.await.ok()
        };
        tokio::time::timeout(patience, answer).await.ok().flatten()
    }

    async fn figures(&self) -> Figures {
        match self.ask(Question::Figures).await {
            Some(Answer::Figures(figures)) => figures,
            _ => Figures::default(),
        }
    }

    /// The job as it is now, with fresh figures from all its processes.
    pub(super) async fn view(self: &Arc<Self>) -> View {
        let mut figures = self.figures().await;
        let inner = self.lock();
        figures.derive(inner.samples.front().unwrap_or(&Figures::default()));
        View { monitor: self.clone(), record: inner.record.clone(), figures, now: time::now() }
    }

    /// Keeps the samples that rates and charts are made of.
    pub(super) async fn sample_every_second(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let figures = self.figures().await;
            let inner = &mut *self.lock();
            inner.timeline.add(&inner.record.plan, inner.samples.back(), &figures);
            if !figures.0.is_empty() {
                inner.samples.push_back(figures);
                inner.samples.drain(..inner.samples.len().saturating_sub(RATE_WINDOW));
            }
        }
    }
}

/// An id in Flink's form.
pub(super) fn random_id() -> Result<String> {
    Ok(crate::storage::random_id()? + &crate::storage::random_id()?)
}
