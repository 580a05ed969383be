//! The seeded input, and the output that is compared.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use fastrand::Rng;

use crate::Outcome;

const COUNTRIES: [&str; 20] = [
    "DE", "FR", "GB", "US", "CN", "JP", "BR", "IN", "NG", "PL", "ES", "IT", "NL", "SE", "MX", "CA", "AU",
    "KR", "TR", "ZA",
];
const CHANNELS: [&str; 4] = ["app", "web", "store", "phone"];

/// Writes `count` JSON orders, one for each millisecond, dealt in turn to `files` files in a new `folder`.
pub(crate) fn write_orders(folder: &Path, files: usize, count: usize) -> Outcome {
    fs::create_dir(folder)?;
    let create = |number| File::create(folder.join(format!("{number}.jsonl"))).map(BufWriter::new);
    let (mut files, mut random) = ((0..files).map(create).collect::<Result<Vec<_>, _>>()?, Rng::with_seed(1));
    for (id, file) in (0..count).zip((0..files.len()).cycle()) {
        writeln!(
            files[file],
            r#"{{"order_id":{id},"user_id":{},"product_id":{},"merchant_id":{},"amount":{}.{:02},"quantity":{},"country":"{}","channel":"{}","ts":{}}}"#,
            random.u32(..1_000_000),
            random.u32(..100_000),
            random.u32(..5000),
            random.u32(..1000),
            random.u32(..100),
            random.u32(1..=10),
            COUNTRIES[random.usize(..COUNTRIES.len())],
            CHANNELS[random.usize(..CHANNELS.len())],
            1_700_000_000_000 + id,
        )?;
    }
    // Synced, so that no run shares the machine with the writing of its input.
    files.into_iter().try_for_each(|file| Ok(file.into_inner()?.sync_all()?))
}

/// Writes `count` rules as CSV. However many they are, about one order in a hundred matches any.
pub(crate) fn write_rules(path: &Path, count: usize) -> Outcome {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), Rng::with_seed(2));
    writeln!(file, "id,predicate")?;
    for id in 0..count {
        // Each with the share of the orders that pass it.
        let (condition, share) = match id % 4 {
            0 => (format!("user_id = {}", random.u32(..1_000_000)), 1e-6),
            1 => (format!("merchant_id = {}", random.u32(..5000)), 2e-4),
            2 => {
                let [a, b, c] = [(); 3].map(|()| random.u32(..100_000));
                (format!("product_id IN ({a}, {b}, {c}) AND quantity > 5"), 1.5e-5)
            }
            _ => {
                let (country, channel) = (random.usize(..COUNTRIES.len()), random.usize(..CHANNELS.len()));
                (
                    format!("country = '{}' AND channel = '{}'", COUNTRIES[country], CHANNELS[channel]),
                    1.0 / 80.0,
                )
            }
        };
        let width = 1000.0 * (0.01 / count as f64 / share).min(1.0);
        let low = random.f64() * (1000.0 - width);
        writeln!(file, "r{id},\"{condition} AND amount BETWEEN {low:.2} AND {:.2}\"", low + width)?;
    }
    Ok(file.flush()?)
}

/// Fails unless the lines under `path` are those of the first call, which `expected` keeps.
pub(crate) fn check_same(expected: &mut Option<Vec<String>>, path: &Path) -> Outcome {
    let found = sorted_lines(path)?;
    if *expected.get_or_insert_with(|| found.clone()) == found {
        Ok(())
    } else {
        Err("the matches differ".into())
    }
}

/// The lines of a file, or of all files under a folder, sorted.
pub(crate) fn sorted_lines(path: &Path) -> Outcome<Vec<String>> {
    let mut lines = Vec::new();
    if path.is_dir() {
        for entry in path.read_dir()? {
            lines.extend(sorted_lines(&entry?.path())?);
        }
    } else {
        lines.extend(fs::read_to_string(path)?.lines().map(str::to_owned));
    }
    lines.sort();
    Ok(lines)
}
