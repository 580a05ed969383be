//! 100 velocity rules over two `group_by` fields, on one worker, with short and with long windows.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::command::measure;
use crate::workload::{sorted_lines, write_orders};
use crate::{Outcome, report};

const ORDERS: usize = 1_000_000;
const RULES: usize = 100;

pub(crate) fn run(folder: &Path) -> Outcome {
    write_orders(&folder.join("orders"), 1, ORDERS)?;
    // The orders span 17 minutes. So a merchant has 12 in a minute, and all its 200 stay in a day's window.
    for (window, usual_count) in [("1min", 12), ("1d", 200)] {
        for percent in [5, 25, 100] {
            fs::write(folder.join("rules.csv"), rules(window, usual_count, percent)?)?;
            let usage =
                measure(folder, "match --events orders --rules rules.csv --time ts -p 1 --output out/")?;
            let what = format!("{window} windows, an order passes {percent}% of the rules");
            report(&what, ORDERS as f64 / usage.seconds / 1e3, "thousand orders/s");
            report("  alerts", sorted_lines(&folder.join("out"))?.len() as f64 / 1e3, "thousand");
            report("  peak memory", usage.peak, "MB");
        }
    }
    Ok(())
}

/// Rules that `percent` of the orders pass, and that alert for a group well above the usual.
fn rules(window: &str, usual_count: usize, percent: usize) -> Outcome<String> {
    let mut rules = String::from("id,predicate,group_by,time_window,alert_when\n");
    for id in 0..RULES {
        let (group, usual) = [("user_id", usual_count / 100 + 1), ("merchant_id", usual_count)][id % 2];
        let usual = (usual * percent).div_ceil(100);
        let many = usual + 4 * usual.isqrt() + 2 + id / 20;
        let alert_when = match id / 2 % 5 {
            0 => format!("COUNT(*) >= {many}"),
            1 => format!("SUM(amount) > {}", many * 900),
            2 => format!("COUNT(*) >= {usual} AND SUM(amount * quantity) > {}", many * 6000),
            3 => format!("COUNT(DISTINCT product_id) >= {many}"),
            _ => "MAX(amount) > 999.9 AND MIN(amount) < 0.1".to_owned(),
        };
        let low = id * (100 - percent) / 10;
        writeln!(
            rules,
            "v{id},amount BETWEEN {low} AND {},{group},{window},{alert_when}",
            low + 10 * percent
        )?;
    }
    Ok(rules)
}
