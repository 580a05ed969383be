//! Files and the standard streams, through the command line.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use flott_tests::cli::Workspace;
use serde_json::Value;

use super::lines;

const EVERYTHING: (&str, &str) = ("all.csv", "id,predicate\nall,n >= 0\n");

fn matches(records: Vec<Value>) -> Vec<String> {
    let pair = |found: &Value| {
        let order =
            found["event"].as_object().unwrap().iter().find(|(name, _)| name.eq_ignore_ascii_case("order"));
        format!("{} {}", found["rule_id"], order.unwrap().1).replace('"', "")
    };
    flott_tests::dataflow::sorted(records.iter().map(pair).collect())
}

/// The forms in which a table whose cells need no quotes gets saved.
fn forms(clean: &str) -> Vec<String> {
    let (header, rows) = clean.split_once('\n').unwrap();
    vec![
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', ", "),
        clean.trim_end().to_owned(),
        format!("{}\n{rows}", header.to_uppercase()),
        format!("Export of 1 March,,\n,,\n{clean},,\n\n"),
        clean.replace("true", "TRUE").replace("false", "0"),
    ]
}

#[test]
fn saved_forms_of_rules_and_events_give_the_clean_result() {
    let rules = "id,predicate,enabled\nbig,amount > 10.25 AND city = 'Köln',true\noff,amount > 0,false\n";
    let events = "order,amount,city\n1,10.50,Köln\n2,10.00,Köln\n3,99,Bonn\n";
    let workspace = Workspace::with(&[("rules.csv", rules), ("events.csv", events)]);
    let run = |words: &str| matches(workspace.run(&format!("match -p 1 --key order {words}")).records());
    for (rules, events) in forms(rules).into_iter().zip(forms(events)) {
        workspace.write("saved-rules.csv", &rules);
        workspace.write("saved-events.csv", &events);
        assert_eq!(
            run("--rules saved-rules.csv --events saved-events.csv"),
            ["big 1"],
            "{rules:?} {events:?}"
        );
    }
    workspace.write("rules.json", "[\n {\n  \"id\": \"big\",\n  \"predicate\": \"amount > 10.25\"\n }\n]");
    assert_eq!(run("--rules rules.json --events events.csv"), ["big 1", "big 3"]);
}

#[test]
fn ambiguous_values_get_a_message_with_the_option_that_settles_them() {
    let workspace = Workspace::with(&[
        ("rules.csv", "id,predicate\nbig,amount > 1000\n"),
        ("events.csv", "order;amount;day;seconds\n1;1.234,50;45352.5;1709283900\n"),
    ]);
    let run = |words: &str| workspace.run(&format!("match --rules rules.csv --events events.csv {words}"));
    assert!(run("").said(&["events.csv:2", "'1.234,50'", "csv?decimal=,"]).records().is_empty());
    run("--time day").failed(1, &["events.csv:2", "--time-format excel"]);
    run("--time seconds").succeeded().said(&["1970", "--time-format epoch-seconds"]);
    assert_eq!(
        matches(run("--events-format csv?decimal=, --time day --time-format excel").records()),
        ["big 1"]
    );
}

#[test]
fn a_rule_that_would_misread_a_number_or_a_date_says_how_to_read_it() {
    for (predicate, cells, cure) in [
        ("a > b", "900,00;1200,50", "'csv?decimal=,'"),
        ("a BETWEEN b AND b", "1/10/2026;1/10/2026", "TO_TIMESTAMP(`a`, 'dd/MM/yyyy')"),
        ("a > DATE '2026-01-20'", "46054;", "25569"),
        ("a > DATE '2026-01-20'", "20260201;", "TO_TIMESTAMP(`a`, 'yyyyMMdd')"),
    ] {
        let (rules, events) = (format!("id,predicate\nr,{predicate}\n"), format!("a;b\n{cells}\n"));
        let workspace = Workspace::with(&[("rules.csv", &rules), ("events.csv", &events)]);
        let ended = workspace.run("match --rules rules.csv --events events.csv");
        assert!(ended.said(&["events.csv:2", cure]).records().is_empty());
    }
}

#[test]
fn a_tables_odd_keys_and_times_are_warned_of_with_its_own_options() {
    let workspace = Workspace::with(&[("events.jsonl", r#"{"id":105,"ts":1767258061000}"#)]);
    for (row, cure) in [
        ("105 ;2026-01-01", "its spaces count"),
        ("105,00;2026-01-01", "--table-format 'csv?decimal=,'"),
        ("105;46054", "--table-time-format excel"),
    ] {
        workspace.write("t.csv", format!("id;since\n{row}\n"));
        let words = "enrich --events events.jsonl --table t.csv --on id --time ts --align --table-time since";
        workspace.run(words).succeeded().said(&[cure]);
    }
}

#[test]
fn a_column_is_known_in_any_spelling_and_one_that_only_seems_to_count_is_warned_of() {
    let rules = "Id,Predicate,Is Deleted,timeWindow,Alert-When,is_active\n\
                 gone,TRUE,1,,,1\npair,TRUE,0,1h,COUNT(*) = 2,1\n";
    let workspace = Workspace::with(&[("rules.csv", rules), ("events.csv", "order\n1\n2\n3\n")]);
    let ended = workspace.run("match --rules rules.csv --events events.csv --time order");
    let found = ended.said(&["`is_active` has no effect", "--rule-column enabled="]).records();
    assert_eq!(found[0]["rule"], serde_json::json!({"is_active": "1"}));
    assert_eq!(matches(found), ["pair 2"]);
}

#[test]
fn cells_with_two_readings_are_warned_of_until_the_format_decides() {
    let workspace = Workspace::with(&[
        ("rules.csv", "id,predicate,deleted_at\nbig,amount > 1000,NULL\n"),
        ("events.csv", "order;amount\n1;3.000\n"),
    ]);
    let run = |words: &str| {
        let words = format!("match --rules rules.csv --events events.csv {words}");
        workspace.run_with(&words, &["--soft-delete", "deleted_at IS NOT NULL"]).succeeded()
    };
    run("").said(&["rules.csv:2", "'csv?null=NULL'", "events.csv:2", "'csv?decimal=,'"]);
    for (null, decimal, count) in [("NULL", ",", 1), ("", ",", 0), ("NULL", ".", 0)] {
        let ended = run(&format!("--rules-format csv?null={null} --events-format csv?decimal={decimal}"));
        assert!(!ended.stderr.contains("give the format"), "{}", ended.stderr);
        assert_eq!(ended.records().len(), count);
    }
}

#[test]
fn a_date_in_quotes_is_warned_of_if_the_events_write_theirs_differently() {
    let workspace = Workspace::with(&[("rules.csv", "id,predicate\nlate,at >= '2026-02-01 09:30'\n")]);
    for (time, is_unlike) in
        [("2026-02-01 09:00:00", false), ("2026-02-01T09:00:00", true), ("2/1/26 9:00", true)]
    {
        workspace.write("events.csv", format!("order,at\n1,{time}\n"));
        let log = workspace.run("match --rules rules.csv --events events.csv").succeeded().stderr;
        assert_eq!(log.contains("events.csv:2: rule `late` compares `at`"), is_unlike, "{log}");
    }
}

#[test]
fn standard_input_is_answered_line_by_line_and_a_closed_output_ends_the_job() {
    let workspace = Workspace::with(&[EVERYTHING]);
    let mut command = workspace.command("match --rules all.csv --events - --key n -p 3");
    let mut job =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (job.stdin.take().unwrap(), job.stdout.take().unwrap());
    let mut output = BufReader::new(output).lines();
    for n in 0..3 {
        input.write_all(lines(n..n + 1).as_bytes()).unwrap();
        assert!(output.next().unwrap().unwrap().contains(&format!("\"stdin:{}\"", n + 1)));
    }
    drop(output);
    while input.write_all(lines(0..100).as_bytes()).is_ok() {}
    let ended = job.wait_with_output().unwrap();
    let log = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success() && !log.contains("error"), "{log}");
}

#[test]
fn workers_write_whole_lines_to_standard_output() {
    let workspace = Workspace::with(&[EVERYTHING]);
    (0..4).for_each(|part| workspace.write(&format!("in/{part}"), lines(part * 5000..(part + 1) * 5000)));
    assert_eq!(workspace.run("match --rules all.csv --events in -p 4").records().len(), 20_000);
}

#[test]
fn a_missing_path_is_named_before_anything_is_written() {
    let workspace = Workspace::with(&[EVERYTHING, ("in.jsonl", "{\"n\":1}\n"), ("out.jsonl", "{}\n")]);
    workspace.run("match --rules all.csv --events absent/ --output out.jsonl -p 2").failed(1, &["absent/"]);
    workspace
        .run("match --rules absent.csv --events in.jsonl --output out.jsonl -p 2")
        .failed(1, &["absent.csv"]);
    assert_eq!(workspace.records("out.jsonl"), [serde_json::json!({})]);
}
