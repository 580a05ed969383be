//! 100 velocity rules over two `group_by` fields, on one worker, with short and with long windows.

use std::fmt::Write;
use std::fs;

use crate::Outcome;
use crate::input::{Scale, Shape};
use crate::job::Job;
use crate::output::Digest;
use crate::report::Report;

const RULES: usize = 100;

pub(super) fn run(scale: Scale, report: &mut Report) -> Outcome {
    let orders = Shape::Plain.files(scale.orders(1_000_000))?;
    let job =
        Job::flott(&format!("match --events {} --rules velocity.csv --time ts --output out/", orders.source));
    let job = job.with_one_worker();
    // The orders span 17 minutes. So a merchant has 12 in a minute, and all its 200 stay in a day's window.
    for (window, usual_count) in [("1min", 12), ("1d", 200)] {
        for percent in [5, 25, 100] {
            fs::write("velocity.csv", rules(window, usual_count, percent)?)?;
            let usage = job.run()?;
            report.add(
                "Velocity rules | 1,000 orders/s | MB | 1,000 alerts",
                &format!("{window} windows, an order passes {percent} rules"),
                &[
                    orders.count as f64 / usage.seconds / 1e3,
                    usage.peak,
                    Digest::of_files()?.lines as f64 / 1e3,
                ],
            );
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
