//! Kafka orders and MySQL rules to Kafka alerts, on two processes, through faults that a seed chooses.
//!
//! `FLOTT_FAULT_SEED` is the seed and `FLOTT_FAULTS` the number of faults. The seed fixes the faults, their order
//! and the pauses between them. Where in the job's work each one falls is left to chance.

mod cluster;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use flott_tests::dataflow::sorted;
use flott_tests::kafka::{Broker, PATIENCE, Topic, TopicReader};
use flott_tests::mysql::{Flavor, Server};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::cluster::{Cluster, HEARTBEAT_TIMEOUT_MS};
use self::workload::{EVERY_ORDER, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill { process: usize },
    KillBeforeCommit { process: usize },
    Freeze,
    RestartKafka,
    RestartMySql,
    Rescale,
}

/// Faults are dealt from shuffled decks, so that the shortest round has every kind.
const DECK: [Fault; 8] = [
    Fault::Kill { process: 0 },
    Fault::Kill { process: 1 },
    Fault::KillBeforeCommit { process: 0 },
    Fault::KillBeforeCommit { process: 1 },
    Fault::Freeze,
    Fault::RestartKafka,
    Fault::RestartMySql,
    Fault::Rescale,
];

#[test]
fn the_alerts_equal_those_of_an_unbroken_run() {
    let seed = setting("FLOTT_FAULT_SEED").unwrap_or(1);
    let count = setting("FLOTT_FAULTS").map_or(DECK.len(), |count| count as usize);
    let (broker, mysql) = (Broker::start(), Server::start(Flavor::MySql));
    let (orders, rules) = (broker.create_topic("orders", 3), mysql.database());
    let [alerts, expected] = ["alerts", "expected"].map(|name| broker.create_topic(name, 2));
    let workload = Workload::new(&orders, &rules);
    let [mut job, mut unbroken] =
        [&alerts, &expected].map(|to| Cluster::new(&orders, &rules.url("rules"), to));

    // Both take the same snapshot of the rules. The unbroken run reads on once the servers are left in peace.
    unbroken.run_to_the_end();
    job.run_to_the_end();
    job.start(2);

    let mut rng = Rng::with_seed(seed);
    let tally = workload.run_beside(rng.fork(), || {
        let (workload, alerts) = (&workload, alerts.reader());
        let mut trial =
            Trial { broker: &broker, mysql: &mysql, job: &mut job, workload, alerts, rng, missed: 0 };
        trial.inflict(count)
    });
    job.stop();
    job.run_to_the_end();
    unbroken.run_to_the_end();

    let (alerts, expected) = (sorted(alerts.values()), sorted(expected.values()));
    println!("seed {seed}: {tally:#?}");
    println!("{} orders, {} rule changes, {} alerts", workload.orders(), workload.changes(), expected.len());
    assert_covers(&expected, workload.orders());
    let only_in = |these: &[String], those: &[String]| -> Vec<String> {
        these.iter().filter(|alert| those.binary_search(alert).is_err()).take(5).cloned().collect()
    };
    assert!(
        alerts == expected,
        "{} alerts for {}\nlost: {:#?}\nmade up: {:#?}\nrepeated: {:#?}",
        alerts.len(),
        expected.len(),
        only_in(&expected, &alerts),
        only_in(&alerts, &expected),
        alerts.windows(2).find(|pair| pair[0] == pair[1]),
    );
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[derive(Deserialize)]
struct Alert {
    rule_id: String,
    rule_version: String,
    event: Order,
    aggregates: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Order {
    id: u64,
}

fn parse(alert: &str) -> Alert {
    serde_json::from_str(alert).unwrap()
}

/// Two runs that agree prove little unless they have seen every order, and rules that changed.
fn assert_covers(alerts: &[String], orders: u64) {
    let alerts = Vec::from_iter(alerts.iter().map(|alert| parse(alert)));
    let seen = alerts.iter().filter(|alert| alert.rule_id == EVERY_ORDER).map(|alert| alert.event.id);
    assert!(sorted(seen.collect()).into_iter().eq(0..orders), "the unbroken run lost or repeated an order");
    assert!(alerts.iter().any(|alert| alert.rule_id == "shop-total" && alert.aggregates.is_some()));
    for rule in ["limit-0", "burst"] {
        let versions = alerts.iter().filter(|alert| alert.rule_id == rule).map(|alert| &alert.rule_version);
        assert!(BTreeSet::from_iter(versions).len() > 1, "`{rule}` did not match in several versions");
    }
}

struct Trial<'a> {
    broker: &'a Broker,
    mysql: &'a Server,
    job: &'a mut Cluster,
    workload: &'a Workload<'a>,
    alerts: TopicReader,
    rng: Rng,
    /// Kills that were aimed before a commit and came too late. They are on top of the faults that were asked for.
    missed: usize,
}

impl Trial<'_> {
    /// Gives how often each thing was done.
    fn inflict(&mut self, count: usize) -> BTreeMap<String, usize> {
        let (started, mut tally) = (Instant::now(), BTreeMap::new());
        let mut deck = DECK;
        self.await_recovery();
        for number in 0..count {
            if number % deck.len() == 0 {
                self.rng.shuffle(&mut deck);
            }
            let (fault, mut rng) = (deck[number % deck.len()], self.rng.fork());
            // One fault in three strikes a job that may still be recovering from the last.
            if rng.u8(..3) > 0 {
                self.await_recovery();
            }
            pause(rng.u64(..1000));
            println!("{:7.1?} fault {number}: {fault:?}", started.elapsed());
            self.strike(fault, &mut rng);
            *tally.entry(format!("{fault:?}")).or_default() += 1;
        }
        self.await_recovery();
        tally.insert("further kills, which missed a commit".to_owned(), self.missed);
        tally
    }

    fn strike(&mut self, fault: Fault, rng: &mut Rng) {
        match fault {
            Fault::Kill { process } => self.job.kill_and_replace(process),
            Fault::KillBeforeCommit { process } => self.kill_before_commit(process, rng),
            // Half of the freezes last long enough for the other process to give up.
            Fault::Freeze => self.job.freeze(rng.usize(..2), || pause(rng.u64(..2 * HEARTBEAT_TIMEOUT_MS))),
            Fault::RestartKafka => self.broker.restart(),
            Fault::RestartMySql => {
                if rng.bool() {
                    self.mysql.kill()
                } else {
                    self.mysql.stop()
                }
                self.mysql.resume();
            }
            Fault::Rescale => {
                if rng.bool() {
                    self.await_recovery();
                    self.job.stop();
                }
                self.job.start((self.job.workers() + rng.usize(..2)) % 3 + 1);
            }
        }
    }

    /// Kills `process` just after a checkpoint has appeared, until the recovery from such a kill says that it had to
    /// write output which the checkpoint held for this process.
    fn kill_before_commit(&mut self, process: usize, rng: &mut Rng) {
        for attempt in 0..20 {
            self.await_recovery();
            self.job.await_checkpoint();
            // A short wait lets the transaction begin.
            pause(rng.u64(..8) >> attempt);
            self.job.kill_and_replace(process);
            let recovered = self.job.commits_recovered_for(process);
            self.await_recovery();
            if self.job.commits_recovered_for(process) > recovered {
                return;
            }
            self.missed += 1;
        }
        panic!("no kill fell between a checkpoint and its commit");
    }

    /// Waits for the alert of an order that is yet to be placed.
    fn await_recovery(&mut self) {
        let (order, deadline) = (self.workload.orders(), Instant::now() + PATIENCE);
        while self.alerts.poll().is_none_or(|alert| parse(&alert.value).event.id < order) {
            self.job.assert_running();
            assert!(Instant::now() < deadline, "the job does not recover");
        }
    }
}

fn pause(milliseconds: u64) {
    thread::sleep(Duration::from_millis(milliseconds));
}
