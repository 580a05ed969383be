//! No change is lost between the snapshot and the binlog.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use flott_tests::mysql::{Database, Flavor, Server};

use super::follower::{field, follow, summary};
use super::shop;

const WRITERS: u64 = 8;
const TRIALS: usize = 15;

#[test]
fn mysql_without_gtids_loses_nothing() {
    let server = Server::start(Flavor::MySql);
    a_logged_commit_that_is_not_yet_visible_is_not_lost(&server);
    // Widens the moment between the binlog and visibility, so that most snapshots begin inside one.
    server.execute("SET GLOBAL binlog_group_commit_sync_delay = 20000");
    snapshots_among_writers_lose_nothing(&server);
}

#[test]
fn mysql_with_gtids_loses_nothing() {
    let server = Server::start_with(Flavor::MySql, &["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]);
    a_logged_commit_that_is_not_yet_visible_is_not_lost(&server);
    server.execute("SET GLOBAL binlog_group_commit_sync_delay = 20000");
    snapshots_among_writers_lose_nothing(&server);

    let shop = shop(&server);
    let job = follow(&shop.url("rules")).start();
    shop.execute("SET gtid_next = 'AUTOMATIC:tagged'; INSERT INTO rules VALUES (3, 'c')");
    job.expect("1=a 2=b 3=c");
    assert_eq!(job.seen().snapshots.len(), 1);
}

#[test]
fn mariadb_loses_nothing() {
    snapshots_among_writers_lose_nothing(Server::shared(Flavor::MariaDb));
}

#[test]
fn an_open_transaction_does_not_hold_the_snapshot_up() {
    for flavor in super::FLAVORS {
        let shop = shop(Server::shared(flavor));
        let mut editor = shop.session();
        editor.execute("BEGIN; UPDATE rules SET v = 'edited'");
        let job = follow(&shop.url("rules")).start();
        job.expect("1=a 2=b");
        editor.execute("COMMIT");
        job.expect("1=edited 2=edited");
    }
}

fn a_logged_commit_that_is_not_yet_visible_is_not_lost(server: &Server) {
    let shop = shop(server);
    let mut session = shop.session();
    session.execute("SET GLOBAL binlog_group_commit_sync_delay = 1000000");
    let mut binlog_end = || session.query::<mysql_async::Row>("SHOW BINARY LOG STATUS").remove(0).unwrap();
    let before = binlog_end();
    thread::scope(|scope| {
        scope.spawn(|| shop.execute("INSERT INTO rules VALUES (3, 'c')"));
        while binlog_end() == before {}
        let job = follow(&shop.url("rules")).start();
        assert_eq!(summary(job.seen().loaded_with.as_ref().unwrap()), "1=a 2=b 3=c");
    });
}

/// Each job must load a table that really existed, and end with the server's.
fn snapshots_among_writers_lose_nothing(server: &Server) {
    let shop = server.database();
    shop.execute("CREATE TABLE rules (id BIGINT PRIMARY KEY, v BIGINT)");
    let stop = AtomicBool::new(false);
    let jobs = thread::scope(|scope| {
        for writer in 0..WRITERS {
            let (shop, stop) = (&shop, &stop);
            scope.spawn(move || write(shop, writer, stop));
        }
        let starter =
            scope.spawn(|| (0..TRIALS).map(|_| follow(&shop.url("rules")).start()).collect::<Vec<_>>());
        let jobs = starter.join();
        stop.store(true, Ordering::Relaxed);
        jobs.unwrap()
    });

    shop.execute("INSERT INTO rules VALUES (-1, 0)");
    let rows = shop.session().query::<(String, i64)>("SELECT id, v FROM rules");
    let expected =
        rows.into_iter().map(|(id, v)| (id.clone(), format!(r#"{{"id":{id},"v":{v}}}"#))).collect();
    for job in jobs {
        job.wait_until("the last row", |seen| seen.table.contains_key("-1"));
        let seen = job.seen();
        let loaded = seen.loaded_with.as_ref().unwrap().values();
        assert_eq!(loaded.map(|row| field(row, "v").parse::<i64>().unwrap()).sum::<i64>(), 0);
        assert!(seen.table == expected, "a job's table differs from the server's");
        assert_eq!(seen.snapshots.len(), 1);
    }
}

/// Every transaction keeps the sum at zero and leaves a trace that no later one covers.
fn write(shop: &Database, writer: u64, stop: &AtomicBool) {
    let mut session = shop.session();
    session.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    for id in (writer << 32..).step_by(4).take_while(|_| !stop.load(Ordering::Relaxed)) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|offset| id + offset);
        session.execute(&format!(
            "INSERT INTO rules VALUES ({a}, 5), ({b}, -3), ({c}, -2);
             BEGIN; DELETE FROM rules WHERE id = {c}; UPDATE rules SET v = v - 2 WHERE id = {b}; COMMIT;
             UPDATE rules SET id = {d} WHERE id = {a};
             DO SLEEP(0.002)"
        ));
    }
}
