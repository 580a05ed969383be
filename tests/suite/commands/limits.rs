//! Input at and past the stated limits, with a gigabyte of address space.

use std::process::Command;

use flott_tests::cli::{Process, Workspace, binary};
use serde_json::json;

use super::pairs;

fn start_capped(work: &Workspace, words: &str) -> Process {
    let mut shell = Command::new("sh");
    shell.current_dir(work.path("")).args(["-c", r#"ulimit -v 1048576 && exec "$0" "$@""#]);
    Process::start(shell.arg(binary("flott")).args(words.split_whitespace()))
}

fn rule(id: &str, predicate: &str) -> String {
    format!("{}\n", json!({"id": id, "predicate": predicate}))
}

#[test]
fn a_live_rule_past_a_limit_is_refused_and_the_job_goes_on() {
    let work = Workspace::with(&[("e.jsonl", "{\"n\":1}\n"), ("rules.jsonl", &rule("a", "n > 0"))]);
    let mut job = start_capped(&work, "match --events e.jsonl --rules rules.jsonl --follow -p 1");
    job.wait_for_records(1);
    for (predicate, cause) in [
        (format!("s = '{}'", "x".repeat(1 << 20)), "longer than 1 MiB"),
        (format!("{}n", "NOT ".repeat(5000)), "nested more than 100 levels"),
        (format!("REGEXP(s, '(?i){}')", r"\p{L}".repeat(12_000)), "100 Unicode classes"),
        (format!("REGEXP(s, '(?i){}')", r"[\x{0}-\x{10FFFF}]".repeat(3000)), "very wide classes"),
        (["REGEXP(s, 'x{20000}')"; 100].join(" OR "), "more than 4 regular expressions take"),
    ] {
        work.append("rules.jsonl", &rule("a", &predicate));
        job.wait_for_log(cause);
    }
    work.append("e.jsonl", "{\"n\":2}\n");
    assert_eq!(pairs(&job.wait_for_records(2)), ["a:1", "a:2"]);
    job.stop().succeeded();
}

#[test]
fn a_short_rule_cannot_fill_the_memory_with_text() {
    const LONG: &str = "REPEAT(s, 1000000)";
    let many = [LONG; 200].join(", ");
    let nested = (0..80).fold("s".to_owned(), |inner, _| format!("CONCAT({LONG}, {inner})"));
    let rules = [
        rule("array", &format!("ARRAY[{many}] IS NULL")),
        rule("nested", &format!("{nested} IS NULL")),
        rule("pattern", "(s LIKE REPEAT('_', n * 16000000)) IS NULL"),
        rule("within", &format!("{LONG} = {LONG} AND INSTR({LONG}, {LONG}) = 1")),
    ];
    let work =
        Workspace::with(&[("e.jsonl", r#"{"n":1,"s":"fifteen letters"}"#), ("r.jsonl", &rules.concat())]);
    let found = start_capped(&work, "match --events e.jsonl --rules r.jsonl -p 1").finish().records();
    assert_eq!(pairs(&found), ["array:1", "nested:1", "pattern:1", "within:1"]);
}

#[test]
fn an_event_past_a_limit_is_a_reject_and_the_next_is_read() {
    let events =
        [format!(r#"{{"s":"{}"}}"#, "x".repeat(16 << 20)), r#"{"n":"#.repeat(100_000), r#"{"n":3}"#.into()];
    let work = Workspace::with(&[("e.jsonl", &events.join("\n")), ("r.jsonl", &rule("a", "n > 0"))]);
    let job = start_capped(&work, "match --events e.jsonl --rules r.jsonl --rejects rejects.jsonl -p 1");
    assert_eq!(pairs(&job.finish().records()), ["a:3"]);
    let reasons: Vec<_> = work.records("rejects.jsonl").iter().map(|it| it["reason"].clone()).collect();
    let expected = [
        "the record is longer than the limit of 16 MiB",
        "the record is nested deeper than the limit of 100 levels",
    ];
    assert_eq!(reasons, expected);
}
