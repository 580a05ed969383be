//! Deals a folder's files out to the workers.
//!
//! Processes list the folder at different moments and may see different files and sizes, so a file's process
//! follows from its name alone. Within a process there is one listing, and files are dealt by size.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};

use flott_runtime::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::listing::{Entry, Stat, list};

/// One process's files.
pub(super) struct Dealer {
    path: PathBuf,
    process: usize,
    processes: usize,
    workers: Vec<Hand>,
    /// Each file's worker, and how the file was last seen.
    known: HashMap<String, (usize, Option<Stat>)>,
    is_listed: bool,
}

#[derive(Clone, Default)]
struct Hand {
    bytes: u64,
    files: usize,
    /// Files that are new or have changed.
    news: Vec<Entry>,
}

impl Dealer {
    pub(super) fn new(path: &Path, context: &Context) -> Self {
        let (processes, workers) = (context.processes(), context.workers() / context.processes());
        Self {
            path: path.to_owned(),
            process: context.worker() / workers,
            processes,
            workers: vec![Hand::default(); workers],
            known: HashMap::new(),
            is_listed: false,
        }
    }

    /// Lists the files unless another worker has. `unread` says how many bytes a file has left.
    pub(super) fn list_once(&mut self, unread: &dyn Fn(&Entry) -> u64) -> Result {
        if self.is_listed { Ok(()) } else { self.list(unread) }
    }

    pub(super) fn list(&mut self, unread: &dyn Fn(&Entry) -> u64) -> Result {
        let mut entries = list(&self.path)?;
        self.is_listed = true;
        entries.retain(|entry| match self.known.get(&entry.name) {
            Some((_, seen)) => *seen != Some(entry.stat),
            None => self.is_here(&entry.name),
        });
        entries.sort_by_cached_key(|entry| Reverse(unread(entry)));
        for entry in entries {
            let worker = self.worker_of(&entry.name, unread(&entry));
            self.known.insert(entry.name.clone(), (worker, Some(entry.stat)));
            self.workers[worker].news.push(entry);
        }
        Ok(())
    }

    /// The files of `worker` that are new or have changed since it last asked, by name.
    pub(super) fn take_news(&mut self, worker: usize) -> Vec<Entry> {
        let local = worker % self.workers.len();
        let mut news = mem::take(&mut self.workers[local].news);
        news.sort_by(|a, b| a.name.cmp(&b.name));
        news
    }

    /// Whether `worker` is to remember a file that an earlier run read, and that may not be there now.
    pub(super) fn keeps(&mut self, worker: usize, name: &str) -> bool {
        self.is_here(name) && self.worker_of(name, 0) == worker % self.workers.len()
    }

    pub(super) fn files(&self) -> usize {
        self.known.len()
    }

    fn is_here(&self, name: &str) -> bool {
        process_of(name, self.processes) == self.process
    }

    fn worker_of(&mut self, name: &str, unread: u64) -> usize {
        if let Some((worker, _)) = self.known.get(name) {
            return *worker;
        }
        let hands = self.workers.iter_mut().enumerate();
        let (worker, hand) =
            hands.min_by_key(|(_, hand)| (hand.bytes, hand.files)).expect("a process has a worker");
        hand.bytes += unread;
        hand.files += 1;
        self.known.insert(name.to_owned(), (worker, None));
        worker
    }
}

/// Files that differ only in their last number, as parts and days do, go to the processes in turn.
fn process_of(name: &str, processes: usize) -> usize {
    let digits_end = name.trim_end_matches(|letter: char| !letter.is_ascii_digit()).len();
    let stem = name[..digits_end].trim_end_matches(|letter: char| letter.is_ascii_digit());
    let (hashed, number) = match name[stem.len()..digits_end].parse::<u64>() {
        Ok(number) => (stem, number),
        Err(_) => (name, 0),
    };
    (xxh3_64(hashed.as_bytes()).wrapping_add(number) % processes as u64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbered_files_go_to_the_processes_in_turn() {
        let mut counts = [0; 3];
        (0..12).for_each(|part| counts[process_of(&format!("订单-{part}.jsonl.gz"), 3)] += 1);
        assert_eq!(counts, [4, 4, 4]);
    }
}
