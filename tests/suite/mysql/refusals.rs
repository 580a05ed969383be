//! Accounts, TLS and settings: what works, and what the source says when it cannot.

use std::net::TcpListener;

use flott_tests::mysql::{Flavor, PASSWORD, Server};

use super::follower::follow;
use super::{FLAVORS, shop};

#[track_caller]
fn refusal(url: &str, expected: &str) -> String {
    let error = follow(url).failure();
    let message = error.to_string();
    assert!(error.is_fatal() && message.contains(expected), "{message}");
    assert!(!format!("{message} {error:?}").contains(PASSWORD), "{error:?}");
    message
}

/// Runs the statement that a refusal suggests.
fn mend(server: &Server, message: &str) {
    server.execute(message.split_once("Run: ").unwrap().1.split_once(';').unwrap().0);
}

#[test]
fn the_suggested_grants_are_enough() {
    for flavor in FLAVORS {
        let server = Server::shared(flavor);
        let shop = shop(server);
        let password = format!("{PASSWORD}@:/?#%");
        let url = shop.url("rules").replace("cdc:s3cret", &format!("{}:{password}", shop.name()));
        refusal(&url, &format!("CREATE USER '{}'@'%'", shop.name()));
        for stranger in ["ann", "bob", "eve", "joe", "kim", "max"] {
            refusal(&shop.url("rules").replace("cdc:", &format!("{stranger}:")), "CREATE USER");
        }
        server.execute(&format!("CREATE USER {} IDENTIFIED BY '{password}'", shop.name()));
        refusal(&url, "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.*");
        server.execute(&format!("GRANT REPLICATION CLIENT ON *.* TO {}", shop.name()));
        refusal(&url, "GRANT SELECT ON");
        // The hidden columns could be those that pause or delete a row.
        shop.execute(&format!("GRANT SELECT (id) ON rules TO {}", shop.name()));
        mend(server, &refusal(&url, "GRANT SELECT ON"));
        mend(server, &refusal(&url, "GRANT REPLICATION SLAVE"));

        let job = follow(&url).start();
        shop.execute("DELETE FROM rules WHERE id = 1");
        job.expect("2=b");
        assert!(!job.log().contains(PASSWORD));
    }
}

#[test]
fn a_missing_table_or_column_and_a_view_are_refused() {
    for flavor in FLAVORS {
        let shop = shop(Server::shared(flavor));
        shop.execute("CREATE VIEW live AS SELECT * FROM rules");
        refusal(&shop.url("rule"), &format!("there is no table `{}`.`rule`", shop.name()));
        refusal(&shop.url("rules").replace("/shop", "/no_shop"), "there is no table");
        refusal(&shop.url("live"), "?poll=10s");
        let error = follow(&shop.url("rules")).with(|source| source.columns(["price"])).failure();
        assert!(error.to_string().contains("no column `price`; it has id, v"), "{error}");
    }
}

#[test]
fn unsuitable_binlog_settings_are_refused() {
    let server = Server::start_with(Flavor::MySql, &["--binlog-ignore-db=unlogged"]);
    let shop = shop(&server);
    shop.execute(
        "ALTER TABLE rules ADD document JSON; CREATE DATABASE unlogged; CREATE TABLE unlogged.rules (id INT)",
    );
    for setting in
        ["binlog_format = MIXED", "binlog_row_image = MINIMAL", "binlog_row_value_options = PARTIAL_JSON"]
    {
        server.execute(&format!("SET GLOBAL {setting}"));
        mend(&server, &refusal(&shop.url("rules"), setting.split(' ').next().unwrap()));
    }
    follow(&shop.url("rules")).start().expect("1=a 2=b");
    refusal(&shop.url("rules").replace(shop.name(), "unlogged"), "binlog-ignore-db");

    let server = Server::start_with(Flavor::MariaDb, &["--skip-log-bin"]);
    let shop = super::shop(&server);
    refusal(&shop.url("rules"), "--log-bin");
    follow(&shop.url("rules?poll=1s")).start().expect("1=a 2=b");
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("mysql://app:{PASSWORD}@{}/shop/rules?timeout=200ms", silent.local_addr().unwrap());
    let message = follow(&url).failure().to_string();
    assert!(
        message.contains("/shop/rules: the server was silent") && !message.contains(PASSWORD),
        "{message}"
    );
}

#[test]
fn tls_is_used_and_verified_as_asked() {
    let server = Server::shared(Flavor::MySql);
    let shop = shop(server);
    let name = shop.name();
    server.execute(&format!(
        "CREATE USER {name} IDENTIFIED BY '{PASSWORD}' REQUIRE SSL;
         GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {name}"
    ));
    let url = shop.url("rules").replace("cdc:", &format!("{name}:"));
    let authority = format!("ssl-ca={}", server.authority().display());
    for options in ["", "ssl-mode=REQUIRED", &authority] {
        follow(&format!("{url}?{options}")).start().expect("1=a 2=b");
    }
    refusal(&format!("{url}?ssl-mode=DISABLED"), "Access denied");
    refusal(&format!("{url}?ssl-mode=VERIFY_CA"), "certificate");
    // The certificate that MySQL makes for itself names no host.
    refusal(&format!("{url}?ssl-mode=VERIFY_IDENTITY&{authority}"), "certificate");
    refusal(
        &super::shop(Server::shared(Flavor::MariaDb)).url("rules?ssl-mode=REQUIRED"),
        "does not offer TLS",
    );
}
