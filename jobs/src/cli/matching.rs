//! `flott match`.

use flott_operators::Environment;
use flott_operators::formats::Row;
use flott_runtime::Result;

use super::job::JobArgs;
use super::rules::RuleArgs;
use super::table::TableInput;
use crate::matching::{Match, MatchLines, Matcher, RuleColumns, RuleTable, Rules};
use crate::tables::INVALID;

#[derive(clap::Args)]
pub(super) struct MatchArgs {
    #[command(flatten)]
    rules: RuleArgs,

    #[command(flatten)]
    job: JobArgs,
}

impl MatchArgs {
    pub(super) fn run(self) -> Result {
        let Self { rules, job } = self;
        job.check(&rules.rules, rules.rules_time.as_ref())?;
        let input = rules.input(&job.times, job.events.time.is_some())?;
        job.run(format!("match {rules:?}"), ("numMatches", "matches"), move |job, env| {
            build(job, &input, env)
        })
    }
}

fn build(job: &JobArgs, rules: &TableInput<RuleColumns>, env: &Environment<'_>) -> Result {
    let events = job.read_events(env, &[])?;
    let edits = rules.edits(env, job.reading(true))?;
    let mut rejects = Vec::from_iter(events.rejects);
    if !rejects.is_empty() {
        rejects.push(edits.side_output(INVALID).detached());
    }
    let table: RuleTable<'_> = edits.into_table().uid(rules.uid("rows")).name("rules");

    let rules_are_fixed = rules.source.path().is_some() && !job.events.follow;
    let matches = job.join(events.rows, table, &mut rejects, |context| {
        let mut matcher = Matcher::new(context, job.timing.align, rules_are_fixed, job.watch.watcher());
        move |event: &Row, rules: &Rules<'_>, out| matcher.find(event, rules, out)
    })?;
    let matches = matches.uid("match");

    job.outputs.write_results(matches, MatchLines, job.message_key(|found: &Match| &found.event))?;
    job.outputs.write_rejects(rejects)
}
