//! The life of a job across its restarts: its states, failures, checkpoints and savepoints.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::Serialize;

use super::line::Ending;
use super::{CheckpointFacts, Event, Plan, Restored, Then};
use crate::{Time, time};

/// How many checkpoints, failures and savepoint requests are remembered.
const HISTORY: usize = 32;

/// Flink's job states, as far as a job here passes through them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum State {
    #[default]
    Initializing,
    Running,
    Failing,
    Restarting,
    Cancelling,
    Canceled,
    Failed,
    Finished,
}

impl State {
    pub(super) fn is_final(self) -> bool {
        matches!(self, Self::Canceled | Self::Failed | Self::Finished)
    }

    pub(super) fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

#[derive(Clone, Default)]
pub(super) struct Record {
    pub(super) state: State,
    /// When the job last entered each state.
    pub(super) entered: BTreeMap<State, Time>,
    pub(super) restarts: u32,
    /// What keeps the attempt from running.
    pub(super) awaiting: Option<String>,
    /// Those of the last attempt that ran.
    pub(super) plan: Arc<Plan>,
    pub(super) panels: Arc<[String]>,
    /// Newest first, like all histories here.
    pub(super) failures: VecDeque<Failure>,
    pub(super) failure_count: usize,
    pub(super) checkpoints: Checkpoints,
    pub(super) triggers: VecDeque<Trigger>,
}

#[derive(Clone)]
pub(super) struct Failure {
    pub(super) time: Time,
    pub(super) kind: String,
    pub(super) message: String,
}

#[derive(Clone, Default)]
pub(super) struct Checkpoints {
    pub(super) history: VecDeque<Arc<Checkpoint>>,
    pub(super) last_completed: Option<Arc<Checkpoint>>,
    pub(super) last_savepoint: Option<Arc<Checkpoint>>,
    pub(super) last_failed: Option<Arc<Checkpoint>>,
    pub(super) last_restored: Option<Restored>,
    pub(super) completed: u64,
    pub(super) failed: u64,
    pub(super) restored: u64,
}

pub(super) struct Checkpoint {
    pub(super) id: u64,
    pub(super) began: Time,
    pub(super) is_savepoint: bool,
    /// `None` while it is under way.
    pub(super) outcome: Option<Result<CheckpointFacts, Failure>>,
}

/// A request for a savepoint, and what has come of it.
#[derive(Clone)]
pub(super) struct Trigger {
    pub(super) id: String,
    pub(super) then: Then,
    pub(super) outcome: Option<Result<String, String>>,
    /// Whether the outcome may be told. That of a stop is held back until the job has ended, so that whoever asked
    /// can start the next job at once.
    pub(super) is_settled: bool,
    pub(super) is_read: bool,
}

fn remember<T>(history: &mut VecDeque<T>, item: T) {
    history.truncate(HISTORY - 1);
    history.push_front(item);
}

impl Record {
    pub(super) fn new() -> Self {
        let mut record = Self::default();
        record.enter(State::Initializing);
        record
    }

    pub(super) fn enter(&mut self, state: State) {
        self.state = state;
        self.entered.insert(state, time::now());
    }

    pub(super) fn started(&self) -> Time {
        self.entered[&State::Initializing]
    }

    /// When the job entered its present state.
    pub(super) fn since(&self) -> Time {
        self.entered[&self.state]
    }

    pub(super) fn add_trigger(&mut self, id: String, then: Then) {
        remember(&mut self.triggers, Trigger { id, then, outcome: None, is_settled: false, is_read: false });
    }

    /// Whether another request would push out one that is still under way.
    pub(super) fn has_too_many_triggers(&self) -> bool {
        self.triggers.get(HISTORY - 1).is_some_and(|oldest| !oldest.is_settled)
    }

    /// Whether a savepoint that ends the job is under way.
    pub(super) fn is_stopping(&self) -> bool {
        self.triggers.iter().any(|trigger| !trigger.is_settled && trigger.then != Then::Continue)
    }

    pub(super) fn note(&mut self, event: Event) {
        match event {
            Event::Awaiting(what) => self.awaiting = Some(what),
            Event::Running { plan, panels, restored } => {
                (self.plan, self.panels, self.awaiting) = (Arc::new(plan), panels.into(), None);
                self.checkpoints.restored += u64::from(restored.is_some());
                self.checkpoints.last_restored = restored.or(self.checkpoints.last_restored.take());
                if self.state != State::Cancelling {
                    self.enter(State::Running);
                }
            }
            Event::CheckpointBegan { id, time, is_savepoint } => {
                let checkpoint = Checkpoint { id, began: time, is_savepoint, outcome: None };
                remember(&mut self.checkpoints.history, Arc::new(checkpoint));
            }
            Event::CheckpointCompleted(facts) => self.checkpoints.end_current(Ok(facts)),
            Event::Savepoint { trigger, outcome } => {
                if let Some(trigger) = self.triggers.iter_mut().find(|own| own.id == trigger) {
                    (trigger.outcome, trigger.is_settled) = (Some(outcome), trigger.then == Then::Continue);
                }
            }
            Event::Ended(ending) => self.end_attempt(ending),
        }
    }

    pub(super) fn end_attempt(&mut self, ending: Ending) {
        let is_cancelled = self.state == State::Cancelling;
        let saved_to_cancel =
            self.triggers.iter().any(|trigger| !trigger.is_settled && trigger.then == Then::Cancel);
        let (state, kind, message) = match ending {
            Ending::Failed { kind, message } => (State::Failing, kind, message),
            Ending::Finished if !is_cancelled && !saved_to_cancel => {
                (State::Finished, String::new(), "the job has finished".to_owned())
            }
            _ => (State::Canceled, String::new(), "the job was cancelled".to_owned()),
        };
        for trigger in self.triggers.iter_mut().filter(|trigger| !trigger.is_settled) {
            trigger.is_settled = true;
            // The savepoint of a stop that then failed is whole, but the job has not stopped there.
            if trigger.outcome.is_none() || state == State::Failing {
                trigger.outcome = Some(Err(message.clone()));
            }
        }
        let failure = Failure { time: time::now(), kind, message };
        self.checkpoints.end_current(Err(failure.clone()));
        if state == State::Failing {
            self.failure_count += 1;
            remember(&mut self.failures, failure);
        }
        self.awaiting = None;
        self.enter(if is_cancelled { State::Canceled } else { state });
    }
}

impl Checkpoints {
    pub(super) fn in_progress(&self) -> u64 {
        self.history.front().is_some_and(|newest| newest.outcome.is_none()).into()
    }

    /// The newest that has completed, savepoint or not.
    pub(super) fn newest(&self) -> Option<(&Checkpoint, &CheckpointFacts)> {
        let both = [&self.last_completed, &self.last_savepoint].into_iter().flatten();
        let newest = both.max_by_key(|checkpoint| checkpoint.began)?;
        Some((newest, newest.facts()?))
    }

    fn end_current(&mut self, outcome: Result<CheckpointFacts, Failure>) {
        let Some(current) = self.history.front_mut().filter(|newest| newest.outcome.is_none()) else {
            return;
        };
        let (count, last) = match outcome {
            Ok(_) if current.is_savepoint => (&mut self.completed, &mut self.last_savepoint),
            Ok(_) => (&mut self.completed, &mut self.last_completed),
            Err(_) => (&mut self.failed, &mut self.last_failed),
        };
        *current = Arc::new(Checkpoint { outcome: Some(outcome), ..**current });
        *count += 1;
        *last = Some(current.clone());
    }
}

impl Checkpoint {
    pub(super) fn facts(&self) -> Option<&CheckpointFacts> {
        self.outcome.as_ref()?.as_ref().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(record: &mut Record, id: &str, then: Then) {
        record.add_trigger(id.to_owned(), then);
        record.note(Event::Savepoint { trigger: id.to_owned(), outcome: Ok("/saved".to_owned()) });
    }

    #[test]
    fn a_stop_is_settled_only_when_the_job_has_ended() {
        let mut record = Record::new();
        saved(&mut record, "a", Then::Stop);
        assert!(record.is_stopping());
        record.end_attempt(Ending::Finished);
        assert_eq!((record.state, record.is_stopping()), (State::Finished, false));
        assert_eq!(record.triggers[0].outcome, Some(Ok("/saved".to_owned())));
    }

    #[test]
    fn a_crash_fails_what_was_under_way_and_nothing_else() {
        let mut record = Record::new();
        saved(&mut record, "done", Then::Continue);
        record.add_trigger("open".to_owned(), Then::Continue);
        record.note(Event::CheckpointBegan { id: 7, time: 0, is_savepoint: true });
        record.end_attempt(Ending::Failed { kind: "flott.Io".to_owned(), message: "disk full".to_owned() });
        let outcomes: Vec<_> =
            record.triggers.iter().map(|trigger| trigger.outcome.clone().unwrap()).collect();
        assert_eq!(outcomes, [Err("disk full".to_owned()), Ok("/saved".to_owned())]);
        assert_eq!((record.checkpoints.failed, record.checkpoints.in_progress()), (1, 0));
        assert_eq!((record.state, record.failure_count), (State::Failing, 1));
    }
}
