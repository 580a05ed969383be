//! A whole script as one job.

use flott_operators::Environment;

use super::Checked;
use super::connectors::Sink;
use super::run::Builder;
use super::session::{Action, Session};

pub(crate) struct Script {
    session: Session,
    actions: Vec<Action>,
    fingerprint: String,
}

impl Script {
    pub(crate) fn compile(text: &str) -> Checked<Self> {
        let mut session = Session::default();
        Ok(Self { actions: session.run(text)?, session, fingerprint: super::fingerprint(text) })
    }

    /// The runtime's configuration keys that it sets, in order.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (String, String)> {
        self.session.settings.iter().map(|setting| (setting.key.clone(), setting.value.clone()))
    }

    /// What its `EXPLAIN` statements say.
    pub(crate) fn explanations(&self) -> impl Iterator<Item = &str> {
        self.actions
            .iter()
            .filter_map(|action| if let Action::Explain(text) = action { Some(text.as_str()) } else { None })
    }

    pub(crate) fn has_job(&self) -> bool {
        self.explanations().count() < self.actions.len()
    }

    pub(crate) fn build(&self, env: &Environment<'_>) {
        env.graph().depends_on(&self.fingerprint);
        let mut builder = Builder::new(env);
        builder.idle_timeout = self.session.idle_timeout;
        let (queries, mut number) =
            (self.actions.iter().filter(|action| matches!(action, Action::Query(_))).count(), 0);
        for action in &self.actions {
            match action {
                Action::Insert(sink, plan) => builder.insert(sink, plan),
                Action::Query(plan) => {
                    number += 1;
                    builder.insert(
                        &Sink::print(if queries > 1 { format!("query {number}> ") } else { String::new() }),
                        plan,
                    );
                }
                Action::Explain(_) => {}
            }
        }
    }
}
