//! One worker's groups, and the rules that have been sighted in them.

use std::mem;
use std::sync::Arc;

use flott_operators::formats::{Field, Row};
use flott_runtime::time::{END_OF_TIME, NO_TIME};
use flott_runtime::{KeyedState, Placement, Result, States, Time};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::accumulator::Datum;
use super::ceiling::Ceiling;
use super::group::{Entry, Group, Window};
use super::numbering::{Numbering, SeriesSet, Translation};

use super::{Sighting, Velocity};
use crate::expr::tree::Expr;
use crate::expr::{Aggregate, Evaluator, Event, WindowCondition};
use crate::fields::write_object;
use crate::matching::{FailureLog, Match, Rule, RuleBook, hash_texts};

pub(super) struct Engine {
    worker: u32,
    groups: KeyedState<Group>,
    numbering: Numbering,
    /// By fingerprint.
    plans: HashMap<u64, Plan>,
    /// The groups are next gone through after this many more events, or at this time.
    sweep_after: usize,
    sweep_at: Time,
    /// Rules are next retired when the book's digest is no longer this, or after this time.
    retire_after: (u64, Time),
    failures: FailureLog,
}

/// One version of a rule, in this worker's numbering.
struct Plan {
    rule: Arc<Rule>,
    velocity: Arc<Velocity>,

    /// By aggregate, the number of its argument.
    arguments: SmallVec<[Option<u32>; 2]>,
    ceilings: SmallVec<[Ceiling; 2]>,
    scratch: Window,
    last_sighting: Time,
}

impl Engine {
    pub(super) fn new(worker: usize, failures: FailureLog) -> Self {
        let (groups, numbering, plans) = Default::default();
        Self {
            worker: worker as u32,
            groups,
            numbering,
            plans,
            sweep_after: 0,
            sweep_at: NO_TIME,
            retire_after: (0, NO_TIME),
            failures,
        }
    }

    pub(super) fn states(&mut self, states: &mut States<'_>) -> Result {
        let mut rules: Vec<_> =
            self.plans.values().map(|plan| (plan.rule.clone(), plan.last_sighting)).collect();
        let mut numberings =
            Vec::from_iter((!self.groups.is_empty()).then(|| (self.worker, self.numbering.clone())));
        states.keyed("groups", &mut self.groups)?;
        states.list("numberings", &mut numberings, Placement::Everywhere)?;
        states.list("rules", &mut rules, Placement::Everywhere)?;
        if states.is_restoring() {
            rules.into_iter().for_each(|(rule, last_sighting)| self.plan(rule, last_sighting));
            self.renumber(&numberings, |_| true);
        }
        Ok(())
    }

    pub(super) fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// Gets ready for a sighting at `time`, while the `book` still has its rules. Says whether it had them all.
    pub(super) fn expect(&mut self, sighting: &Sighting, time: Time, book: &RuleBook) -> bool {
        sighting.rules.iter().all(|&fingerprint| match self.plans.get_mut(&fingerprint) {
            Some(plan) => {
                plan.last_sighting = plan.last_sighting.max(time);
                true
            }
            None => book.velocity_rule(fingerprint).map(|rule| self.plan(rule.clone(), time)).is_some(),
        })
    }

    fn plan(&mut self, rule: Arc<Rule>, sighted: Time) {
        let Some(velocity) = rule.velocity.clone() else { return };
        let aggregates = aggregates(&velocity);
        let number = |aggregate| argument_hash(aggregate).map(|hash| self.numbering.arguments.of(hash));
        let arguments: SmallVec<_> = aggregates.iter().map(number).collect();
        let kinds = arguments.iter().copied().zip(aggregates.iter().map(|aggregate| aggregate.kind));
        let series = self.numbering.series.of(velocity.series);
        let threshold = |position| velocity.alert_when.as_ref()?.threshold(position);
        let ceiling = |(position, aggregate)| Ceiling::new(series, position, aggregate, threshold(position));
        let earlier = self.plans.get(&velocity.fingerprint).map_or(NO_TIME, |plan| plan.last_sighting);
        let plan = Plan {
            ceilings: kinds.clone().enumerate().filter_map(ceiling).collect(),
            scratch: Window::new(series, kinds),
            last_sighting: sighted.max(earlier),
            arguments,
            velocity,
            rule,
        };
        self.sweep_at = self.sweep_at.min(sighted.saturating_add(plan.velocity.memory()));
        self.plans.insert(plan.velocity.fingerprint, plan);
    }

    /// Adds a sighting to its group's log. No later call may have an earlier time.
    pub(super) fn add(&mut self, sighting: &Sighting, time: Time) {
        let mut entry = Entry { time, series: SeriesSet::default(), values: SmallVec::new() };
        let (mut evaluated, mut longest_window) = (SmallVec::<[u32; 8]>::new(), 0);
        let plans = sighting.rules.iter().filter_map(|fingerprint| self.plans.get(fingerprint));
        for plan in plans.clone() {
            if plan.arguments.is_empty() {
                continue;
            }
            entry.series.insert(plan.scratch.series());
            longest_window = plan.velocity.window.max(longest_window);
            for (position, number) in plan.arguments.iter().enumerate() {
                if let Some(number) = number.filter(|number| !evaluated.contains(number)) {
                    evaluated.push(number);
                    let aggregate = &aggregates(&plan.velocity)[position];
                    let datum = evaluate(aggregate, &sighting.event, plan.rule.id(), &self.failures);
                    entry.values.extend(datum.map(|datum| (number, datum)));
                }
            }
        }
        let group =
            self.groups.get_or_insert_with(&sighting.group, || Group::new(self.worker, sighting.grouping));
        if !entry.series.is_empty() {
            group.add(entry, longest_window, plans.flat_map(|plan| &plan.ceilings));
        }
        self.sweep_after = self.sweep_after.saturating_sub(1);
    }

    /// Pushes the alerts for a sighting, once all of its time have been added.
    pub(super) fn judge(&mut self, sighting: &Sighting, time: Time, alerts: &mut Vec<Match>) {
        let Some(group) = self.groups.get_mut(&sighting.group) else { return };
        for fingerprint in &sighting.rules {
            let Some(plan) = self.plans.get_mut(fingerprint) else { continue };
            if plan.ceilings.iter().any(|ceiling| group.is_below(ceiling)) {
                continue;
            }
            let Velocity { series, window: length, cooldown, ref alert_when, .. } = *plan.velocity;
            if cooldown > 0 && group.is_cooling_down(series, time, cooldown) {
                continue;
            }
            let mut aggregates = None;
            if let Some(condition) = alert_when {
                let window = group.window(&mut plan.scratch, time.saturating_sub(length), &plan.ceilings);
                let (event, mut failures) = (&sighting.event, Vec::new());
                let holds = condition.holds(
                    |name| event.get(name),
                    |position| window.aggregate(position),
                    &mut failures,
                );
                if !failures.is_empty() {
                    self.failures.report_all(event, plan.rule.id(), condition.fields(), failures);
                }
                if !holds {
                    continue;
                }
                aggregates = Some(describe(condition, window));
            }
            if cooldown > 0 {
                group.cool_down(series, time, cooldown);
            }
            alerts.push(Match { event: sighting.event.clone(), rule: plan.rule.clone(), aggregates });
        }
    }

    /// Frees what no event from `now` on can need, often enough that little is kept and seldom enough to cost little.
    pub(super) fn expire(&mut self, now: Time) {
        if self.sweep_after > 0 && now < self.sweep_at {
            return;
        }
        self.groups.retain(|_, group| group.expire(now));
        let longest = self.plans.values().map(|plan| plan.velocity.memory()).max();
        self.sweep_after = self.groups.len().max(1024);
        self.sweep_at = longest.map_or(END_OF_TIME, |longest| now.saturating_add(longest / 4 + 1));
    }

    /// Frees the state of the rules that have left the `book`, and have no sightings after `now`. With `aligned`
    /// such a rule may come back, and so its windows and cooldowns must have passed too.
    pub(super) fn retire(&mut self, book: &RuleBook, now: Time, aligned: bool) {
        if self.retire_after.0 == book.velocity_digest() && now <= self.retire_after.1 {
            return;
        }
        let mut next = END_OF_TIME;
        self.plans.retain(|&fingerprint, plan| {
            let needed_until =
                plan.last_sighting.saturating_add(if aligned { plan.velocity.memory() } else { -1 });
            let is_in_book = book.velocity_rule(fingerprint).is_some();
            if !is_in_book && now <= needed_until {
                next = next.min(needed_until);
            }
            is_in_book || now <= needed_until
        });
        self.retire_after = (book.velocity_digest(), next);
        let rules = book.velocity_rules().chain(self.plans.values().map(|plan| &plan.rule));
        let (mut live, mut longest_windows) = (HashSet::default(), HashMap::default());
        for velocity in rules.filter_map(|rule| rule.velocity.as_ref()) {
            live.extend(aggregates(velocity).iter().filter_map(argument_hash).chain([velocity.series]));
            let longest = longest_windows.entry(velocity.grouping).or_insert(0);
            *longest = velocity.window.max(*longest);
        }
        if !self.numbering.series.hashes().all(|series| live.contains(&series)) {
            self.groups.retain(|_, group| {
                let longest = longest_windows.get(&group.grouping);
                longest.map(|&longest| group.retire(|series| live.contains(&series), longest)).is_some()
            });
            let numbering = mem::take(&mut self.numbering);
            self.renumber(&[(self.worker, numbering)], |hash| live.contains(&hash));
            mem::take(&mut self.plans)
                .into_values()
                .for_each(|plan| self.plan(plan.rule, plan.last_sighting));
            self.sweep_at = NO_TIME;
        }
    }

    /// Moves the groups from the numberings of their workers to the current one, with only what is to be kept.
    fn renumber(&mut self, numberings: &[(u32, Numbering)], keep: impl Fn(u64) -> bool) {
        let translate =
            |(worker, old): &(u32, Numbering)| (*worker, old.translate(&mut self.numbering, &keep));
        let mut translations: HashMap<u32, Translation> = numberings.iter().map(translate).collect();
        self.groups.retain(|_, group| {
            let translation = translations.get_mut(&group.numbered_by);
            translation.map(|translation| group.renumber(translation, self.worker)).is_some()
        });
    }
}

fn aggregates(velocity: &Velocity) -> &[Aggregate] {
    velocity.alert_when.as_ref().map_or(&[], WindowCondition::aggregates)
}

/// Aggregates with one hash read the same [`Datum`].
fn argument_hash(aggregate: &Aggregate) -> Option<u64> {
    let reading = if aggregate.kind.is_numeric() { "number" } else { "digest" };
    aggregate.argument.as_ref().map(|_| hash_texts([reading, &aggregate.argument_text]))
}

fn evaluate(aggregate: &Aggregate, event: &Row, rule: &str, log: &FailureLog) -> Option<Datum> {
    let argument = aggregate.argument.as_ref()?;
    let fields = ByName { event, names: argument.fields() };
    let mut evaluator = Evaluator::new(&fields);
    let datum = match argument.root() {
        root if aggregate.kind.is_numeric() => evaluator.number(root).map(Datum::Number),
        // The usual id, which need not be parsed only to be written again.
        Expr::Field(slot)
            if let Field::Number(digits) = fields.field(*slot)
                && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            Datum::digest(digits.into())
        }
        root => Datum::digest(evaluator.value(root)),
    };
    if !evaluator.failures.is_empty() {
        log.report_all(event, rule, argument.fields(), mem::take(&mut evaluator.failures));
    }
    datum
}

struct ByName<'a> {
    event: &'a Row,
    names: &'a [String],
}

impl Event for ByName<'_> {
    fn field(&self, slot: usize) -> Field<'_> {
        self.event.get(&self.names[slot])
    }
}

/// The aggregates as a JSON object.
fn describe(condition: &WindowCondition, window: &Window) -> String {
    let count = condition.aggregates().len();
    let values: Vec<_> =
        (0..count).map(|position| window.aggregate(position).map(|it| it.to_string())).collect();
    let fields = values.iter().map(|digits| digits.as_deref().map_or(Field::Null, Field::Number));
    write_object(condition.aggregates().iter().map(|aggregate| aggregate.name.as_str()).zip(fields))
}
