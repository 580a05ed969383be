//! `flott check`.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use flott_operators::connectors::{Collect, FromIter};
use flott_operators::execute;
use flott_operators::formats::{Origin, Row};
use flott_runtime::{Error, Execution, Options, Result};

use super::events::TimeArgs;
use super::rules::RuleArgs;
use super::table::{Reading, TableInput};
use super::{print, say};
use crate::inspect::{Trial, Verdict};
use crate::matching::{Rule, RuleColumns, RuleTable};

#[derive(clap::Args)]
pub(super) struct CheckArgs {
    #[command(flatten)]
    rules: RuleArgs,

    /// Explain why each rule does or does not match this event
    #[arg(long, value_name = "JSON")]
    event: Option<String>,

    #[command(flatten)]
    times: TimeArgs,
}

impl CheckArgs {
    pub(super) fn run(self) -> Result {
        let event = self.event.as_ref().map(|json| Row::from_json(json, Origin::new("--event", 1)));
        let event = event.transpose().map_err(|error| Error::settings(format!("--event: {error}")))?;
        let input = self.rules.input(&self.times, true)?;
        let mut rules = load(input.clone(), self.rules.rules_time.is_some())?;
        rules.sort_by(|a, b| a.id().cmp(b.id()));
        let faults = input.faults.list();
        faults.iter().for_each(|fault| say(format_args!("{}: {}", fault.source, fault.reason)));

        let mut summary = format!("{} valid and in force", counted(rules.len()));
        if let Some(event) = &event {
            let matching = rules
                .iter()
                .try_fold(0, |count, rule| explain(rule, event).map(|it| count + u64::from(it)))?;
            let _ = write!(summary, "; the event matches {matching}");
        }
        print(summary + "\n")?;
        match faults.len() {
            0 => Ok(()),
            count => Err(Error::input(&self.rules.rules, format!("{} invalid", counted(count)))),
        }
    }
}

/// The latest version of each rule, read just as a job reads them. With `is_history`, a version that is invalid
/// counts as a fault even if a later one replaces it.
fn load(input: TableInput<RuleColumns>, is_history: bool) -> Result<Vec<Arc<Rule>>> {
    let rules = Collect::new();
    let sink = rules.clone();
    let reading = Reading { aligned: is_history, follow: false, is_strict: false, clock_lag: Duration::ZERO };
    execute(Execution::embedded(&Options::default().with_workers(1))?, move |env| {
        let table: RuleTable<'_> = match input.edits(env, reading) {
            Ok(edits) => edits.into_table(),
            Err(error) => return env.graph().refuse(error),
        };
        let once_loaded = env.source(FromIter::new([()])).connect(table);
        let rules = once_loaded.process(|(), table, out| {
            table.iter().for_each(|(_, rule)| out.collect(rule.clone()));
            Ok(())
        });
        rules.sink(sink.clone());
    })?;
    Ok(rules.take())
}

/// Prints how the rule's predicate comes out for `event`, and says whether it holds.
fn explain(rule: &Rule, event: &Row) -> Result<bool> {
    let trial = Trial::new(rule, event).map_err(Error::function)?;
    let verdict = match trial.verdict {
        Verdict::NoMatch => "no match",
        Verdict::Match => "match",
        Verdict::Passes => "passes the predicate; whether it matches depends on earlier events",
    };
    let (mut text, explanation) = (format!("{}: {verdict}\n", rule.id()), trial.explanation.to_string());
    let lines = explanation.lines().chain(trial.missing.iter().map(String::as_str));
    lines.for_each(|line| _ = writeln!(text, "    {line}"));
    print(text).map(|()| trial.explanation.outcome == Some(true))
}

fn counted(rules: usize) -> String {
    if rules == 1 { "1 rule is".to_owned() } else { format!("{rules} rules are") }
}
