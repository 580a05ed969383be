//! `flott enrich` with a broadcast table.

use flott_tests::cli::Workspace;
use flott_tests::dataflow::sorted;
use serde_json::{Value, json};

use super::lines;

const ORDERS: (&str, &str) = (
    "orders.jsonl",
    r#"{"n":1,"product":7,"ts":5}
{"n":2,"product":"7.0","ts":20}
{"n":3,"product":"007","ts":25}
{"n":4,"product":null,"ts":30}
{"n":5,"product":7,"ts":30}"#,
);
const JOB: &str = "enrich --events orders.jsonl --table products.csv --on product=id -p 2";

/// Each event's `n`, with the `price` of its row.
fn prices(output: Vec<Value>) -> Vec<String> {
    sorted(
        output
            .iter()
            .map(|it| format!("{}:{}", it["event"]["n"], it["row"]["price"].as_str().unwrap_or("-")))
            .collect(),
    )
}

#[test]
fn the_latest_row_joins_by_its_keys_text_and_null_joins_nothing() {
    let work = Workspace::with(&[ORDERS, ("products.csv", "ID,price,name\n7,1,a\n,2,b\n7,3,c\n")]);
    let output = work.run(JOB).said(&["products.csv:3", "NULL"]).records();
    assert_eq!(output[0]["row"], json!({"ID": "7", "price": "3", "name": "c"}));
    assert_eq!(prices(output), ["1:3", "2:3", "3:-", "4:-", "5:3"]);

    let output = work.run(&format!("{JOB} --inner --columns price --unmatched rest.jsonl")).records();
    assert_eq!(output[0]["row"], json!({"price": "3"}));
    assert_eq!(
        (prices(output), work.records("rest.jsonl").len()),
        (vec!["1:3".into(), "2:3".into(), "5:3".into()], 2)
    );
}

#[test]
fn aligned_events_join_the_row_of_their_time_until_it_expires() {
    let products = "id,price,from,is_deleted\n7,,30,true\n7,1,10,\n007,2,0,\n";
    let work = Workspace::with(&[ORDERS, ("products.csv", products)]);
    let aligned = format!("{JOB} --time ts --align --table-time from");
    assert_eq!(prices(work.run(&aligned).records()), ["1:-", "2:1", "3:2", "4:-", "5:-"]);
    assert_eq!(
        prices(work.run(&format!("{aligned} --ttl 15ms")).records()),
        ["1:-", "2:1", "3:-", "4:-", "5:-"]
    );
}

#[test]
fn a_key_can_have_several_columns() {
    let work =
        Workspace::with(&[("e.csv", "a,b\n1,23\n12,3\n"), ("t.jsonl", r#"{"a":12,"c":3,"v":[1, 2]}"#)]);
    let output = work.run("enrich --events e.csv --table t.jsonl --on a,b=c --inner").records();
    assert_eq!(output, [json!({"event": {"a": "12", "b": "3"}, "row": {"a": 12, "c": 3, "v": [1, 2]}})]);
}

#[test]
fn a_bad_row_stops_the_job_unless_rejects_are_collected() {
    let work = Workspace::with(&[ORDERS, ("products.csv", "id,price\n7,1\n8,2,3\n")]);
    work.run(JOB).failed(1, &["products.csv:3"]);
    assert_eq!(work.run(&format!("{JOB} --rejects rejects.jsonl")).records().len(), 5);
    assert_eq!(work.records("rejects.jsonl")[0]["raw"], "8,2,3");
    work.write("products.csv", "id,price\n7,1\n");
    work.run(&format!("{JOB} --columns prize")).failed(1, &["`prize`", "`price`"]);
}

#[test]
fn a_table_past_its_limit_ends_the_job_with_the_ways_out() {
    let table = lines(0..30_000, |id| json!({"id": id, "name": "a product"}));
    let work = Workspace::with(&[ORDERS, ("t.jsonl", &table)]);
    let ended = work.run("enrich --events orders.jsonl --table t.jsonl --on product=id --table-limit 1MiB");
    ended.failed(1, &["limit of 1.0 MiB", "--table-limit", "--columns"]);
}

#[test]
fn a_saved_table_is_not_reused_for_other_columns() {
    let work = Workspace::with(&[ORDERS, ("products.csv", "id,price,name\n7,1,a\n")]);
    let job = format!("{JOB} --output out/ --checkpoint-dir state");
    work.run(&format!("{job} --columns name")).succeeded();
    work.append("orders.jsonl", "\n{\"n\":6,\"product\":7}\n");
    work.run(&format!("{job} --columns price")).failed(1, &["--columns name", "--allow-non-restored-state"]);
    work.run(&format!("{job} --columns price --allow-non-restored-state")).succeeded();
    assert_eq!(prices(work.records("out")), ["1:-", "2:-", "3:-", "4:-", "5:-", "6:1"]);
}
