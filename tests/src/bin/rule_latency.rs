//! Measures the time from a rule's `COMMIT` in MySQL to the first event that `flott match` matches with it.
//!
//! Events flow all the time. Each trial rewrites one rule so that it matches the probe events of that trial, which
//! no other rule does.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use flott_tests::mysql::{Database, Flavor, Server};
use serde_json::Value;

/// The pause between two bursts of events, each of which has one probe.
const BURST_PAUSE: Duration = Duration::from_micros(500);
const ORDERS_IN_A_BURST: u32 = 9;
const TRIAL_PAUSE: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(120);

/// The trial that the probe events belong to.
static TRIAL: AtomicU32 = AtomicU32::new(0);

#[derive(Parser)]
struct Arguments {
    /// The flott binary to measure
    flott: PathBuf,
    /// How many rules the table holds
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    rules: u32,
    /// How many rules to change, one after the other
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    trials: u32,
    /// More options for `flott match`
    #[arg(last = true)]
    options: Vec<String>,
}

fn main() {
    let Arguments { flott, rules, trials, options } = Arguments::parse();
    let server = Server::start(Flavor::MySql);
    let shop = server.database();
    fill(&shop, rules);

    let started = Instant::now();
    let mut job = Command::new(flott)
        .args(["match", "--events", "-", "--rules", &shop.url("rules")])
        .args(options)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("start flott");
    let (input, output) = (job.stdin.take().unwrap(), job.stdout.take().unwrap());
    let (sender, matches) = mpsc::channel();
    let feeder = thread::spawn(move || feed(input, rules, trials));
    thread::spawn(move || watch(output, &sender));
    let first_match = |trial| loop {
        match matches.recv_timeout(PATIENCE).expect("the job matches the probe") {
            (probe, time) if probe == trial => break time,
            _ => {}
        }
    };
    println!("{rules} rules loaded in {:.2?}", first_match(0) - started);
    // The events that waited for the table are not what is measured.
    thread::sleep(Duration::from_secs(1));

    let (mut session, mut from_request, mut from_answer) = (shop.session(), Vec::new(), Vec::new());
    for trial in 1..=trials {
        TRIAL.store(trial, Ordering::Relaxed);
        let id = u64::from(trial) * 7919 % u64::from(rules);
        session.execute(&format!("BEGIN; UPDATE rules SET predicate = 'probe = {trial}' WHERE id = {id}"));
        thread::sleep(TRIAL_PAUSE);
        let requested = Instant::now();
        session.execute("COMMIT");
        let (answered, matched) = (Instant::now(), first_match(trial));
        from_request.push(matched - requested);
        from_answer.push(matched.saturating_duration_since(answered));
    }
    TRIAL.store(trials + 1, Ordering::Relaxed);
    let rate = feeder.join().unwrap();
    assert!(job.wait().unwrap().success());

    println!("{trials} changes, at {rate:.0} events a second");
    report("from sending COMMIT", from_request);
    report("from its answer", from_answer);
}

/// Rule 0 matches the first probes. The others are equalities, ranges and patterns that the orders just miss.
fn fill(shop: &Database, rules: u32) {
    let predicate = |id: u32| match id % 4 {
        _ if id == 0 => "probe = 0".to_owned(),
        0 | 1 => format!("user_id = {id} AND amount > {}", 1000 + id % 500),
        2 => format!("sku LIKE 'S{id}-%' AND country IN ('FR', 'IT')"),
        _ => format!("amount BETWEEN {} AND {}", 1000 + id, 1010 + id),
    };
    let rows: Vec<_> = (0..rules).map(|id| format!("({id}, \"{}\")", predicate(id))).collect();
    shop.execute("CREATE TABLE rules (id INT PRIMARY KEY, predicate TEXT NOT NULL)");
    for rows in rows.chunks(10_000) {
        shop.execute(&format!("INSERT INTO rules VALUES {}", rows.join(", ")));
    }
}

/// Writes events until the last trial is over, and gives their number a second.
fn feed(mut input: ChildStdin, rules: u32, trials: u32) -> f64 {
    let (mut started, mut events, mut user) = (Instant::now(), 0, 0);
    loop {
        let trial = TRIAL.load(Ordering::Relaxed);
        match trial {
            0 => (started, events) = (Instant::now(), 0),
            _ if trial > trials => return f64::from(events) / started.elapsed().as_secs_f64(),
            _ => {}
        }
        let mut burst = format!("{{\"probe\":{trial}}}\n");
        for _ in 0..ORDERS_IN_A_BURST {
            user = (user + 613) % rules;
            let amount = user % 1000;
            writeln!(burst, r#"{{"user_id":{user},"amount":{amount},"sku":"S{user}-1","country":"DE"}}"#)
                .unwrap();
        }
        input.write_all(burst.as_bytes()).expect("the job reads its events");
        events += ORDERS_IN_A_BURST + 1;
        thread::sleep(BURST_PAUSE);
    }
}

/// Tells when each matched probe came out.
fn watch(output: ChildStdout, matches: &Sender<(u32, Instant)>) {
    for line in BufReader::new(output).lines() {
        let (time, alert) = (Instant::now(), serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let probe = alert["event"]["probe"].as_u64().expect("only probes match");
        let _trials_are_over = matches.send((probe as u32, time));
    }
}

fn report(start: &str, mut latencies: Vec<Duration>) {
    latencies.sort();
    let [median, p99, greatest] =
        [50, 99, 100].map(|percent| latencies[(latencies.len() * percent).div_ceil(100) - 1]);
    println!("{start:>20}: p50 {median:.2?}, p99 {p99:.2?}, max {greatest:.2?}");
}
