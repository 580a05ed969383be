//! Keeps a rule that was removed and added again from inheriting its earlier windows.
//!
//! Workers free a removed rule's state at their leisure, so that alone would leave the outcome to timing. Instead
//! each unbroken life of a rule gets a number here, where all changes pass in their order. Aligned jobs do without:
//! their histories come in any order, and their windows are freed by event time alone.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use flott_operators::{DataStream, Edit};
use flott_runtime::pact::Exchange;
use flott_runtime::{Flow, Inlet, Operator, Outlet, Placement, Record, Result, States};
use serde::{Deserialize, Serialize};

use crate::matching::Rule;

type RuleEdit = Edit<String, Arc<Rule>>;

/// The same edits, with each velocity rule's incarnation filled in.
pub(crate) fn tell_incarnations_apart(edits: DataStream<'_, RuleEdit>) -> DataStream<'_, RuleEdit> {
    let (graph, edits) = (edits.graph().clone(), edits.into_flow());
    let (mut stage, clock) = (graph.stage("incarnations"), edits.clock.clone());
    let (input, (output, stream)) = (stage.exchanged_input(edits, Exchange::to_first()), stage.output());
    let node = stage.build(Incarnations { input, output, lives: Lives::default() });
    DataStream::from_flow(&graph, Flow { stream, clock }, Some(node))
}

struct Incarnations {
    input: Inlet<RuleEdit>,
    output: Outlet<Record<RuleEdit>>,
    lives: Lives,
}

/// By rule id: what a living rule counts, and its incarnation.
type Living = BTreeMap<String, (u64, u64)>;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Lives {
    living: Living,
    /// During a snapshot, those that it has not confirmed yet.
    unconfirmed: Living,
    last: u64,
}

impl Operator for Incarnations {
    fn states(&mut self, states: &mut States<'_>) -> Result {
        let mut lives = Vec::from_iter((self.lives.last > 0).then(|| self.lives.clone()));
        states.list("lives", &mut lives, Placement::First)?;
        self.lives = lives.pop().unwrap_or_default();
        Ok(())
    }

    fn close_tick(&mut self) -> Result {
        for mut edit in self.input.take().into_iter().flatten() {
            self.lives.follow(&mut edit.value);
            self.output.push(edit);
        }
        Ok(())
    }
}

impl Lives {
    fn follow(&mut self, edit: &mut RuleEdit) {
        match edit {
            Edit::Put { key, row, .. } => {
                let earlier = self.end(key);
                let Some((rule, counting)) =
                    row.as_mut().and_then(|rule| Some(rule.velocity.as_ref()?.counting).map(|it| (rule, it)))
                else {
                    return;
                };
                let life = earlier.filter(|life| life.0 == counting).unwrap_or_else(|| {
                    self.last += 1;
                    (counting, self.last)
                });
                self.living.insert(key.clone(), life);
                Arc::make_mut(rule).set_incarnation(life.1);
            }
            Edit::Delete { key, .. } => _ = self.end(key),
            Edit::Keep { key } => self.living.extend(self.unconfirmed.remove_entry(key)),
            Edit::Truncate => self.living.clear(),
            Edit::SnapshotBegin => self.unconfirmed.append(&mut self.living),
            Edit::SnapshotEnd => drop(mem::take(&mut self.unconfirmed)),
            _ => {}
        }
    }

    fn end(&mut self, id: &str) -> Option<(u64, u64)> {
        self.living.remove(id).or_else(|| self.unconfirmed.remove(id))
    }
}
