//! The manual's commands that need a server, or a job that goes on running.

use std::fs;

use flott_tests::cli::Process;
use flott_tests::dataflow::eventually;
use flott_tests::mysql::{Flavor, Server};
use flott_tests::rest::Rest;

use super::page::Page;
use super::{SAMPLES, checkout, commands};

/// The commands of the page's script that has `sign` in it, each without its program.
fn script(page: &str, sign: &str) -> Vec<Vec<String>> {
    let page = Page::named(page);
    let script = page.blocks_of("sh").into_iter().find(|script| script.contains(sign)).unwrap();
    commands(script).into_iter().map(|words| words[1..].to_vec()).collect()
}

#[test]
fn a_stopped_job_leaves_the_savepoint_that_the_next_starts_from() {
    let (workspace, script) = (checkout(), script("recovery.md", "savepoint-dir"));
    let all = workspace.run(&format!("match --events {SAMPLES}/orders.jsonl --rules {SAMPLES}/rules.csv"));
    let count = all.records().len();
    let mut job = workspace.start(&script[0].join(" "));
    job.wait_until("all matches", |_| workspace.records("found").len() == count);
    job.stop().succeeded();
    let saved = fs::read_dir(workspace.path("savepoints")).unwrap().next().unwrap().unwrap().file_name();
    workspace.run(&script[1].join(" ").replace("savepoint-*", saved.to_str().unwrap())).succeeded();
    assert_eq!(workspace.records("found").len(), count);
}

#[test]
fn the_requests_about_rules_are_answered() {
    let (workspace, rest) = (checkout(), Rest::default());
    let files = format!("--events {SAMPLES}/orders.jsonl --rules {SAMPLES}/rules.csv");
    let job = workspace.start(&format!("match {files} --follow --rest {}", rest.address));
    rest.until("/rules", |rules| rules["in_force"].as_u64() > Some(0));
    for words in script("operating.md", "/rules/try") {
        let path = words[0].strip_prefix("127.0.0.1:8081").unwrap();
        let (method, body) = words.get(2).map_or(("GET", ""), |body| ("POST", body));
        rest.expect(200, method, path, body);
    }
    job.stop().succeeded();
}

#[test]
fn a_rule_is_changed_live_on_an_empty_mysql_server() {
    let (page, server) = (Page::named("mysql.md"), Server::start(Flavor::MySql));
    let (statements, workspace) = (page.blocks_of("sql"), checkout());
    server.execute(statements[0]);
    let words = script("mysql.md", "MYSQL_PWD")[0].join(" ");
    let mut command = workspace.command(&words.replace("127.0.0.1", &format!("127.0.0.1:{}", server.port())));
    let mut job = Process::start(command.env("MYSQL_PWD", "change-me"));
    job.send(r#"{"amount": 500}"#);
    job.send(r#"{"amount": 5000}"#);
    assert_eq!(job.wait_for_records(1)[0]["event"]["amount"], 5000);

    server.execute(statements[1]);
    eventually("a match under the lower limit", || {
        job.send(r#"{"amount": 500}"#);
        job.records().iter().any(|found| found["rule_id"] == "large" && found["event"]["amount"] == 500)
    });
    job.stop().succeeded();
}
