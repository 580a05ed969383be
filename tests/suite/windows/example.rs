//! The example `windows`.

use std::process::Command;

use flott_tests::cli::{Process, Workspace, binary, repository};
use serde_json::json;

#[test]
fn the_example_counts_each_order_in_three_windows_and_names_late_ones() {
    let orders = std::fs::read_to_string(repository().join("examples/data/orders.jsonl")).unwrap();
    let late = json!({"order_id": 7, "country": "DE", "amount": 1.5, "ts": 0});
    let workspace = Workspace::with(&[("orders.jsonl", &format!("{orders}{late}\n"))]);
    let reports = Process::start(Command::new(binary("windows")).arg(workspace.path("orders.jsonl")))
        .finish()
        .records();

    let counted: u64 = reports.iter().filter_map(|report| report["sales"]["orders"].as_u64()).sum();
    assert_eq!(counted, 3 * orders.lines().count() as u64);
    let first = json!({
        "country": "DE", "start": 1_767_256_800_000_i64, "end": 1_767_258_600_000_i64,
        "sales": {"orders": 3, "cents": 16460},
    });
    assert!(reports.contains(&first) && reports.contains(&json!({"late_order": 7})), "{reports:?}");
}
