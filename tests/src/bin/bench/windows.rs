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

/// The inputs, in millions of orders. flott is timed on the largest, start-up included.
const SIZES: [usize; 3] = [1, 3, 10];

/// Flink's two jobs, each with two inputs. Its time for the smaller is taken off its time for the larger, which
/// removes its start-up and JIT warm-up.
const FLINK_JOBS: [(&str, usize, usize); 2] = [("plain", SIZES[0], SIZES[1]), ("panes", SIZES[1], SIZES[2])];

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
    let input = |size: usize| folder.join(size.to_string());
    SIZES.into_iter().try_for_each(|size| write_orders(&input(size), WORKERS, size * 1_000_000))?;

    let seconds = best_of(3, |run| job(&input(SIZES[2]), &folder.join(format!("timed-{run}.jsonl"))))?;
    let ours = SIZES[2] as f64 / seconds;
    report("flott", ours, "million orders/s");

    for (style, smaller, larger) in FLINK_JOBS {
        let time = |size| {
            best_of(1, |_| {
                flink.run(folder, &format!("SlidingWindows {size} {style}-{size} {WORKERS} {style}"))
            })
        };
        let theirs = (larger - smaller) as f64 / (time(larger)? - time(smaller)?);
        let expected = folder.join(format!("{style}.jsonl"));
        job(&input(larger), &expected)?;
        if sorted_lines(&folder.join(format!("{style}-{larger}")))? != sorted_lines(&expected)? {
            return Err(format!("flott's results differ from those of Flink's {style} job").into());
        }
        report(&format!("Flink, {style}"), theirs, "million orders/s");
        report(&format!("flott against Flink, {style}"), ours / theirs, "times");
    }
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
