//! The operator that puts sightings in the order of time, and emits their alerts.

use std::collections::btree_map::{BTreeMap, OccupiedEntry};
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use flott_operators::{DataStream, TableHandle};
use flott_runtime::pact::Exchange;
use flott_runtime::time::{self, NO_TIME};
use flott_runtime::{
    Announcer, Brake, Braking, Checkpoint, ClockReader, Context, Flow, Inlet, Operator, Outlet, Placement,
    Record, Result, SideOutlets, Stamp, States, Time,
};

use super::Sighting;
use super::engine::Engine;
use super::late::LateEvents;
use super::unmatched::{VERDICTS_NAME, Verdict};
use crate::matching::{FailureLog, Match, Rule, RuleBook, RuleTable};

/// A row holds on to all that were read with it. In a batch this small, most of those are not here.
const SPARSE_BATCH: usize = 32;

/// For how many times the groups are fetched from memory together.
const TIMES_FETCHED: usize = 16;

/// The alerts that `sightings` give. `max_delay` is that of the events' watermarks.
pub(crate) fn watch<'s>(
    sightings: DataStream<'s, Sighting>,
    rules: &RuleTable<'s>,
    max_delay: Duration,
    aligned: bool,
) -> DataStream<'s, Match> {
    let (graph, sightings) = (sightings.graph().clone(), sightings.into_flow());
    let mut stage = graph.stage("velocity");
    let context = stage.context();
    let ((output, stream), (announcer, clock)) = (stage.output(), stage.announcer(&sightings.clock));

    let by_group = Exchange::by_hash(context.key_groups(), group_hash);
    let watch = Watch {
        clock: stage.watch(&sightings.clock),
        brake: stage.brake(&sightings.clock, None),
        input: stage.exchanged_input(sightings, by_group),
        rules: rules.handle_for(&mut stage),
        sides: stage.side_outlets(),
        engine: Engine::new(context.worker(), FailureLog::new(&context)),
        waiting: BTreeMap::new(),
        waiting_count: 0,
        reached: NO_TIME,
        late: LateEvents::new(&context, stage.side_outlets(), time::millis(max_delay)),
        aligned,
        output,
        announcer,
        context,
    };
    DataStream::from_flow(&graph, Flow { stream, clock }, Some(stage.build(watch)))
}

fn group_hash(sighting: &Record<Sighting>) -> Result<u64> {
    Ok(sighting.value.group.stable_hash())
}

struct Watch {
    context: Context,
    clock: ClockReader,
    input: Inlet<Sighting>,
    rules: TableHandle<String, Arc<Rule>, RuleBook>,
    output: Outlet<Record<Match>>,
    sides: SideOutlets,
    announcer: Announcer,
    brake: Brake,
    engine: Engine,
    waiting: BTreeMap<Time, Vec<Record<Sighting>>>,
    waiting_count: usize,
    /// Sightings up to this time have been judged. It stops at the last event, so a file can grow after its end.
    reached: Time,
    aligned: bool,
    late: LateEvents,
}

impl Operator for Watch {
    fn states(&mut self, states: &mut States<'_>) -> Result {
        let mut waiting: Vec<_> = self.waiting.values().flatten().cloned().collect();
        states.list("waiting", &mut waiting, Placement::ByKey(&mut group_hash))?;
        if states.is_restoring() {
            waiting.into_iter().for_each(|sighting| self.hold(sighting));
        }
        states.shared("reached", &mut self.reached)?;
        self.engine.states(states)
    }

    fn close_tick(&mut self) -> Result {
        let progress = self.clock.progress();
        if !self.input.is_empty() {
            self.rules.clone().read(|rules| self.receive(rules.index()));
        }
        loop {
            let due = || {
                self.waiting
                    .first_entry()
                    .filter(|due| *due.key() <= progress.watermark)
                    .map(OccupiedEntry::remove_entry)
            };
            let due: Vec<_> = iter::from_fn(due).take(TIMES_FETCHED).collect();
            if due.is_empty() {
                break;
            }
            let sightings = due.iter().flat_map(|(_, sightings)| sightings);
            self.engine.prefetch(sightings.take(4 * TIMES_FETCHED).map(|sighting| &sighting.value));
            due.into_iter().for_each(|(time, sightings)| self.judge(time, sightings));
        }
        self.reached = self.reached.max(progress.watermark.min(progress.latest));
        self.free_memory();

        self.brake.set(if self.waiting_count > Brake::BUFFER_LIMIT { Braking::Ahead } else { Braking::Off });
        self.announcer.announce(progress.held_at(self.waiting.keys().next().copied()));
        Ok(())
    }

    fn prepare(&mut self, checkpoint: Checkpoint) -> Result {
        if checkpoint.is_last() {
            self.late.finish();
        }
        if checkpoint.is_last() && self.waiting_count > 0 && !self.context.checkpoints_enabled() {
            let count = self.waiting_count;
            tracing::warn!(
                "{count} events were still waiting for velocity rules; --checkpoint-dir would keep them"
            );
        }
        Ok(())
    }
}

impl Watch {
    fn receive(&mut self, book: &RuleBook) {
        for batch in self.input.take() {
            let is_sparse = batch.len() < SPARSE_BATCH;
            for mut sighting in batch {
                let Stamp { time, watermark, .. } = sighting.stamp;
                // The second holds only in a partition that is new or was idle. Then the rule may be gone too.
                if time <= watermark
                    || time < self.reached
                    || !self.engine.expect(&sighting.value, time, book)
                {
                    if sighting.value.is_first {
                        self.late.set_aside(sighting.stamp, &sighting.value.event);
                        self.give_verdict(sighting.stamp, sighting.value, false);
                    }
                    continue;
                }
                if is_sparse {
                    sighting.value.event = sighting.value.event.detach();
                }
                self.hold(sighting);
            }
        }
    }

    fn hold(&mut self, sighting: Record<Sighting>) {
        self.waiting_count += 1;
        self.waiting.entry(sighting.stamp.time).or_insert_with(|| Vec::with_capacity(2)).push(sighting);
    }

    /// Judges all sightings of one time. Each one's window holds the others.
    fn judge(&mut self, time: Time, mut sightings: Vec<Record<Sighting>>) {
        self.waiting_count -= sightings.len();
        sightings.sort_by_key(|sighting| sighting.stamp.merge_order());
        sightings.iter().for_each(|sighting| self.engine.add(&sighting.value, time));
        let mut alerts = Vec::new();
        for Record { stamp, value: sighting } in sightings {
            self.engine.judge(&sighting, time, &mut alerts);
            self.give_verdict(stamp, sighting, !alerts.is_empty());
            if !alerts.is_empty() {
                self.context.counter("numMatches").add(alerts.len() as u64);
                alerts.sort_by(|a, b| a.rule.id().cmp(b.rule.id()));
                self.output.batch().extend(alerts.drain(..).map(|value| Record { stamp, value }));
            }
        }
    }

    #[inline]
    fn give_verdict(&self, stamp: Stamp, sighting: Sighting, has_alerted: bool) {
        if let Some(ticket) = sighting.ticket {
            let event = (!has_alerted).then_some(sighting.event);
            let _always_read = self.sides.push(VERDICTS_NAME, stamp, Verdict { ticket, event });
        }
    }

    fn free_memory(&mut self) {
        self.rules.read(|rules| self.engine.retire(rules.index(), self.reached, self.aligned));
        self.engine.expire(self.reached);
        self.context.counter("numVelocityGroups").set(self.engine.group_count() as u64);
    }
}
