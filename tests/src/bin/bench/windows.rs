//! Each merchant's sales over five minutes, every minute, on flott and on Flink.

use std::path::Path;
use std::time::Duration;

use flott::connectors::Files;
use flott::{Execution, IntoInput, Options, SlidingEventTimeWindows, Time};
use serde::{Deserialize, Serialize};

use crate::flink::Flink;
use crate::workload::{sorted_lines, write_orders};
use crate::{Outcome, best_of, report};

const WORKERS: usize = 2;
const ORDERS: usize = 12_000_000;

/// Flink's time for this many orders is taken off its time for all, which removes its start-up and JIT warm-up.
const WARM_UP: usize = 2_000_000;

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    merchant_id: u64,
    amount: f64,
    ts: Time,
}

#[derive(Serialize)]
struct Sales {
    merchant_id: u64,
    end: Time,
    orders: u64,
    cents: i64,
}

pub(crate) fn run(folder: &Path) -> Outcome {
    let flink = Flink::compile()?;
    write_orders(&folder.join("orders"), WORKERS, ORDERS)?;
    write_orders(&folder.join("warm-up"), WORKERS, WARM_UP)?;

    let seconds = best_of(3, |run| job(&folder.join("orders"), &folder.join(format!("flott-{run}.jsonl"))))?;
    let ours = ORDERS as f64 / seconds / 1e6;
    report("flott", ours, "million orders/s");

    let (expected, mut theirs) = (sorted_lines(&folder.join("flott-0.jsonl"))?, 0_f64);
    for style in ["plain", "panes"] {
        let time = |input| {
            best_of(1, |_| {
                flink.run(folder, &format!("SlidingWindows {input} {style}-{input} {WORKERS} {style}"))
            })
        };
        let rate = (ORDERS - WARM_UP) as f64 / (time("orders")? - time("warm-up")?) / 1e6;
        report(&format!("Flink, {style}"), rate, "million orders/s");
        if sorted_lines(&folder.join(format!("{style}-orders")))? != expected {
            return Err(format!("flott's results differ from those of Flink's {style} job").into());
        }
        theirs = theirs.max(rate);
    }
    report("results, the same from all three", expected.len() as f64 / 1e6, "million");
    report("flott against Flink's best", ours / theirs, "times");
    Ok(())
}

fn job(orders: &Path, output: &Path) -> Outcome {
    let (orders, output) = (orders.to_owned(), output.to_owned());
    let execution = Execution::embedded(&Options::default().with_workers(WORKERS))?;
    Ok(flott::execute(execution, move |env| {
        env.source(Files::json::<Order>(&orders).event_time(|order| order.ts, Duration::from_secs(5)))
            .map(|Order { merchant_id, amount, .. }| (merchant_id, 1, (amount * 100.0).round() as i64))
            .key_by(|(merchant_id, ..)| *merchant_id)
            .window(SlidingEventTimeWindows::of(Duration::from_mins(5), Duration::from_mins(1)))
            .reduce_and_process(
                |(merchant_id, orders, cents), more| (merchant_id, orders + more.1, cents + more.2),
                |context, (merchant_id, orders, cents), out| {
                    out.collect(Sales { merchant_id, end: context.window().end(), orders, cents });
                    Ok(())
                },
            )
            .sink(Files::json_sink(&output));
    })?)
}
