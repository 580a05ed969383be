//! The examples of process functions, on the sample data.

use std::process::{Command, Stdio};

use flott_tests::cli::{Ended, Process, binary, repository};
use flott_tests::dataflow::sorted;
use serde_json::json;

fn example(name: &str, arguments: &str) -> Ended {
    let mut command = Command::new(binary(name));
    Process::start(command.current_dir(repository().join("examples/data")).args(arguments.split(' ')))
        .finish()
}

#[test]
fn the_job_and_its_plain_timely_twin_give_the_same_alerts() {
    let expected = [
        ("big-spender", 10, 1010),
        ("de-spender", 4, 1033),
        ("us-spender", 7, 1024),
        ("us-spender", 11, 1032),
    ];
    let expected =
        expected.map(|(limit, user, order)| json!({"limit": limit, "user_id": user, "order_id": order}));
    for name in ["orders_and_rules", "plain_timely"] {
        for workers in [1, 3] {
            let mut alerts = example(name, &format!("orders.jsonl limits.csv -p {workers}")).records();
            alerts.sort_by_key(|alert| (alert["limit"].to_string(), alert["user_id"].as_u64()));
            assert_eq!(alerts, expected, "{name} on {workers} workers");
        }
    }
}

#[test]
fn a_users_main_prints_an_error_as_its_message() {
    let ended = example("orders_and_rules", "orders.jsonl nowhere.csv").failed(1, &["nowhere.csv"]);
    assert!(!ended.stderr.contains('{'), "{}", ended.stderr);
}

#[test]
fn a_users_job_ends_quietly_when_its_reader_has_gone() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(binary("timers"));
    command.arg(repository().join("examples/data/orders.jsonl")).stdout(writer).stderr(Stdio::piped());
    let ended = command.output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[test]
fn timers_end_each_visit() {
    let visits = example("timers", "orders.jsonl -p 3").records();
    let orders = visits.iter().flat_map(|visit| visit["orders"].as_array().unwrap());
    assert_eq!(sorted(orders.map(|order| order.as_u64().unwrap()).collect()), Vec::from_iter(1001..=1040));
    assert_eq!(visits.len(), 21);
    let of_one_user: Vec<_> = visits.into_iter().filter(|visit| visit["user_id"] == 4).collect();
    let first = json!({"user_id": 4, "orders": [1004, 1005], "ends": 1_767_258_859_000_i64});
    let second = json!({"user_id": 4, "orders": [1026, 1027, 1033], "ends": 1_767_260_568_000_i64});
    assert_eq!(of_one_user, [first, second]);
}
