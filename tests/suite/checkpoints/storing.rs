//! What checkpoints cost on disk.

use std::fs;

use flott::Options;
use flott_tests::checkpoints::CheckpointFolder;
use flott_tests::dataflow::{eventually, in_every_mode};

use super::totals::Totals;
use crate::tables::{Inputs, await_count, put};

const ROWS: u32 = 20_000;

fn large_table() -> Inputs {
    let mut rng = fastrand::Rng::with_seed(1);
    let inputs = Inputs::loaded((0..ROWS).map(|key| put(key, rng.u64(..))));
    inputs.events.send(0, [(0, 7)]);
    inputs
}

#[test]
fn a_table_is_written_once_whatever_the_parallelism() {
    let [one, eight] = [1, 8].map(|workers| {
        let (inputs, folder) = (large_table(), CheckpointFolder::default());
        inputs.finish();
        let mut options = folder.options(&Options::default().with_workers(workers));
        options.checkpoint_interval = Some(std::time::Duration::from_secs(3600));
        inputs.start(&options, |join| join).finish().unwrap();
        folder.files("lz4").iter().map(|(size, _)| size).sum::<u64>()
    });
    assert!(one > u64::from(8 * ROWS) && one.abs_diff(eight) < one / 50, "{one} and {eight} bytes");
}

#[test]
fn a_change_to_one_row_does_not_write_the_table_again() {
    in_every_mode(|options| {
        let (inputs, folder) = (large_table(), CheckpointFolder::default());
        let mut options = folder.options(&options);
        let mut job = inputs.start(&options, |join| join);
        job.next(1);
        folder.await_checkpoint();
        folder.await_checkpoint();
        let before = folder.files("lz4");
        inputs.edits.send(0, [put(7, 70)]);
        await_count(&job, "numRecordsInBroadcast", u64::from(ROWS) + 1);
        job.stop().unwrap();
        let new = folder.files("lz4").into_iter().filter(|file| !before.contains(file));
        assert!(new.map(|(size, _)| size).sum::<u64>() < 2000, "{before:?} {:?}", folder.files("lz4"));

        options.workers = Some(4);
        inputs.events.send(0, [(0, 7)]);
        assert_eq!(inputs.start(&options, |join| join).next(1), [((0, 7), Some(70))]);
    });
}

#[test]
fn old_checkpoints_are_pruned_and_other_files_stay() {
    in_every_mode(|options| {
        let (job, folder) = (Totals::new(), CheckpointFolder::default());
        fs::write(folder.path().join("notes.txt"), "mine").unwrap();
        let running = job.start(&folder.options(&options).with("state.checkpoints.num-retained", "2"));
        eventually("many checkpoints", || folder.newest() > 6);
        running.stop().unwrap();
        assert_eq!(folder.files("json").len(), 2);
        assert!(folder.files("lz4").len() <= 2 * options.workers.unwrap() + 1, "{:?}", folder.files("lz4"));
        assert!(folder.path().join("notes.txt").exists());
    });
}
