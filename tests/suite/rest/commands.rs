//! `flott list`, `savepoint`, `stop` and `cancel`, against jobs that crash and restart.

use flott_tests::cli::{Signal, records};
use flott_tests::rest::Rest;
use rustix::process::{Pid, kill_process};

use super::{MATCH, start, workspace};

const SUPERVISED: &str = "-p 2 -o out/ --checkpoint-dir state --checkpoint-interval 100ms";

/// Kills the process that the supervisor has started, once that has taken a checkpoint.
fn crash(rest: &Rest) {
    rest.until(&format!("{}/checkpoints", rest.running_job()), |all| all["counts"]["completed"] != 0);
    let pid = rest.get("/taskmanagers")["taskmanagers"][0]["pid"].as_i64().unwrap();
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn a_job_is_listed_saved_and_stopped_and_the_next_can_start_at_once() {
    let workspace = workspace();
    let (rest, job) = start(&workspace, &format!("{SUPERVISED} -D pipeline.name=screening"));
    let id = rest.running_job().replace("/jobs/", "");
    let ask = |words: &str| workspace.run(&format!("{words} -m {}", rest.address));
    assert!(ask("list -r").succeeded().stdout.ends_with(&format!(" : {id} : screening (RUNNING)\n")));
    ask("savepoint").failed(1, &["savepoint-dir"]);
    ask(&format!("cancel {:032}", 7)).failed(1, &["Job could not be found"]);
    let saved = [
        ask("savepoint saved"),
        ask(&format!("savepoint {id} saved --type canonical")),
        ask("stop -p saved"),
    ];
    let saved = saved.map(|ended| ended.succeeded().stdout);
    assert!(saved.iter().all(|path| path.contains("/saved/savepoint-")), "{saved:?}");

    let (rest, next) = start(&workspace, SUPERVISED);
    job.finish().succeeded();
    workspace.run(&format!("{MATCH} --rest {}", rest.address)).failed(2, &["cannot serve REST", "in use"]);
    flott_tests::dataflow::eventually("all matches", || workspace.records("out").len() >= 200);
    next.stop().succeeded();
    assert_eq!(workspace.records("out").len(), 200);
    ask("list").failed(1, &["no job answers", "--rest"]);
}

#[test]
fn a_job_can_be_saved_as_it_is_cancelled() {
    let workspace = workspace();
    let (rest, job) = start(&workspace, SUPERVISED);
    rest.running_job();
    let path = workspace.run(&format!("cancel -s saved -m {}", rest.address)).succeeded().stdout;
    assert!(std::path::Path::new(path.trim_end()).is_dir(), "{path}");
    job.finish().succeeded();
}

#[test]
fn the_api_outlasts_a_crash_and_counts_it() {
    let workspace = workspace();
    let (rest, job) = start(&workspace, SUPERVISED);
    let path = rest.running_job();
    crash(&rest);
    // Every reply in between must come too.
    while rest.series("flink_jobmanager_job_numRestarts", &[]) != [1.0]
        || rest.get(&path)["state"] != "RUNNING"
    {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let exceptions = rest.get(&format!("{path}/exceptions"));
    assert!(exceptions["exceptionHistory"]["entries"][0]["stacktrace"].as_str().unwrap().contains("SIGKILL"));
    assert_eq!(rest.get(&format!("{path}/checkpoints"))["counts"]["restored"], 1);
    assert!(rest.get(&path)["timestamps"]["RESTARTING"].as_i64() > Some(0));
    rest.until("/rules", |all| all["in_force"] == 3);
    workspace.run(&format!("cancel -m {}", rest.address)).succeeded();
    job.finish().succeeded();
}

#[test]
fn a_job_that_waits_for_its_restart_says_so_and_can_be_cancelled() {
    let workspace = workspace();
    let slow = "-D restart-strategy.type=fixed-delay -D restart-strategy.fixed-delay.delay=1h";
    let (rest, job) = start(&workspace, &format!("{SUPERVISED} {slow}"));
    crash(&rest);
    let status = rest.until("/status", |status| status["state"] == "RESTARTING");
    assert!(status["waiting"][0]["what"].as_str().unwrap().contains("restart"), "{status}");
    rest.expect(503, "GET", "/rules", "");
    workspace.run(&format!("stop -p saved -m {}", rest.address)).failed(1, &["RESTARTING"]);
    workspace.run(&format!("cancel -m {}", rest.address)).succeeded();
    job.finish().succeeded();
}

#[test]
fn the_commands_send_the_token_and_nothing_prints_it() {
    let workspace = workspace();
    workspace.write("token", "sesame\r\n");
    let (rest, job) = start(&workspace, "-p 1 --rest-token-file token");
    workspace.run(&format!("cancel -m {}", rest.address)).failed(1, &["FLOTT_REST_TOKEN"]);
    workspace.run(&format!("cancel -m http://{}/ --rest-token-file token", rest.address)).succeeded();
    assert!(!job.finish().succeeded().stderr.contains("sesame"));
}

#[test]
fn a_json_log_is_json_to_its_last_line() {
    let workspace = workspace();
    let last_line = |events| {
        let words = format!("match --events {events} --rules rules.jsonl --log-format json -D no.such=key");
        let log = records(&workspace.run(&words).stderr);
        assert_eq!(log[0]["level"], "WARN");
        log.last().map(|line| format!("{} {}", line["level"], line["message"])).unwrap()
    };
    assert!(last_line("events.jsonl").starts_with(r#""INFO" "200 events"#));
    assert!(last_line("absent.jsonl").starts_with(r#""ERROR" "#));
}
