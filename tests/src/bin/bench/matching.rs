//! `flott match` beside the same job on Flink.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io, thread};

use serde_json::Value;

use crate::command::{cost, flott, measure, watch};
use crate::flink::Flink;
use crate::workload::{check_same, sorted_lines, write_orders, write_rules};
use crate::{Outcome, best_of, report};

const ORDERS: usize = 20_000_000;
/// Flink's time for this many orders is taken off its time for more, which removes its start-up and JIT warm-up.
const WARM_UP: usize = 1_000_000;
/// The loop over all rules is too slow to be given more.
const FEW: usize = 200_000;

const JOB: &str = "match --events orders --key user_id -p 2";

pub(crate) fn run(folder: &Path) -> Outcome {
    let flink = Flink::compile()?;
    for (name, count) in [("orders", ORDERS), ("warm-up", WARM_UP), ("few", FEW)] {
        write_orders(&folder.join(name), 2, count)?;
    }
    let mut rates = Vec::new();
    for rules in [100, 100_000, 10_000] {
        write_rules(&folder.join(format!("{rules}.csv")), rules)?;
        let run = || measure(folder, &format!("{JOB} --rules {rules}.csv --output out/"));
        let (first, second) = (run()?, run()?);
        rates.push(ORDERS as f64 / first.seconds.min(second.seconds) / 1e6);
        report(&format!("flott, {rules} rules"), rates[rates.len() - 1], "million orders/s");
        report("  peak memory", first.peak.max(second.peak), "MB");
    }
    let (ours, expected) = (rates[2], matches(&folder.join("out"))?);
    report("time for 1,000 times the rules", rates[0] / rates[1], "times");

    for (style, (small, few), (large, many)) in
        [("indexed", ("warm-up", WARM_UP), ("orders", ORDERS)), ("loop", ("few", FEW), ("warm-up", WARM_UP))]
    {
        let time = |input| {
            best_of(1, |_| {
                flink.run(folder, &format!("MatchOrders {input} 10000.csv {style}-{input} 2 {style}"))
            })
        };
        let theirs = (many - few) as f64 / (time(large)? - time(small)?) / 1e6;
        report(&format!("Flink, 10000 rules, {style}"), theirs, "million orders/s");
        report("  flott against that", ours / theirs, "times");
    }
    if matches(&folder.join("indexed-orders"))? != expected
        || matches(&folder.join("loop-warm-up"))? != matches(&folder.join("indexed-warm-up"))?
    {
        return Err("the matches differ from Flink's".into());
    }
    report("matches, the same as Flink's", expected.len() as f64 / 1e3, "thousand");
    report("peak memory, all match, slow reader", peak_under_a_slow_reader(folder)?, "MB");
    Ok(())
}

/// What `--align` and checkpoints cost.
pub(crate) fn options(folder: &Path) -> Outcome {
    write_orders(&folder.join("orders"), 2, ORDERS / 2)?;
    write_rules(&folder.join("rules.csv"), 10_000)?;
    for option in ["--time ts --align", "--checkpoint-dir state --checkpoint-interval 1s"] {
        let mut expected = None;
        let [without, with, percent] = cost(7, |with| {
            let option = if with { option } else { "" };
            let seconds =
                measure(folder, &format!("{JOB} --rules rules.csv --output out/ {option}"))?.seconds;
            check_same(&mut expected, &folder.join("out")).map(|()| seconds)
        })?;
        println!("  {option}");
        report("  without", without, "s");
        report("  with", with, "s");
        report("  cost, as the median of the pairs", percent, "%");
    }
    Ok(())
}

/// The rule and the order of each match under `folder`, sorted.
fn matches(folder: &Path) -> Outcome<Vec<String>> {
    let pair = |line: &String| {
        let found: Value = serde_json::from_str(line)?;
        Ok(format!("{} {}", found["rule_id"], found["event"]["order_id"]))
    };
    let mut pairs = sorted_lines(folder)?.iter().map(pair).collect::<Outcome<Vec<_>>>()?;
    pairs.sort();
    Ok(pairs)
}

/// The reader of the output does nothing for a while, and then has a line to read for each order.
fn peak_under_a_slow_reader(folder: &Path) -> Outcome<f64> {
    fs::write(folder.join("all.csv"), "id,predicate\nall,TRUE\n")?;
    let mut job = flott(folder, &format!("{JOB} --rules all.csv")).stdout(Stdio::piped()).spawn()?;
    let mut output = job.stdout.take().ok_or("the job has no output")?;
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(5));
        io::copy(&mut output, &mut io::sink())
    });
    Ok(watch(job)?.peak)
}
