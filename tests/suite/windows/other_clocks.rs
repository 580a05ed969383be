//! Count windows, and windows in processing time.

use flott::connectors::FromIter;
use flott::runtime::time::now;
use flott::{
    ProcessingTimeSessionWindows, SlidingProcessingTimeWindows, TimeWindow, TumblingProcessingTimeWindows,
    WindowAssigner,
};
use flott_tests::dataflow::eventually;

use super::*;

#[test]
fn count_windows_hold_the_last_records_of_their_key() {
    // Partitions interleave as they come, so a key stays within one.
    let key = |event: &Event| (event.id / 1000, event.key);
    for (size, slide) in [(4, 4), (6, 4), (5, 1), (2, 5)] {
        let (mut seen, mut expected) = (std::collections::HashMap::<_, Vec<u32>>::new(), Vec::new());
        for event in partitions().concat() {
            let ids = seen.entry(key(&event)).or_default();
            ids.push(event.id);
            if ids.len().is_multiple_of(slide) {
                expected.push(ids[ids.len().saturating_sub(size)..].to_vec());
            }
        }
        check(expected, move |events| {
            events.key_by(key).count_window_sliding(size as u64, slide as u64).process(|_, events, out| {
                out.collect(events.iter().map(|event| event.id).collect::<Vec<_>>());
                Ok(())
            })
        });
    }
}

#[test]
fn count_windows_over_all_records_ignore_keys_and_workers() {
    let options = Options::default().with_workers(3);
    let sum = |one: u32, other| one + other;
    let tumbling =
        run(&options, move |env| env.source(FromIter::new([1; 7])).count_window_all(3).reduce(sum));
    let sliding = run(&options, move |env| {
        env.source(FromIter::new([1; 7])).count_window_all_sliding(3, 2).reduce(sum)
    });
    assert_eq!((tumbling.unwrap(), sliding.unwrap()), (vec![3, 3], vec![2, 3, 3]));
}

type Assigner = fn() -> WindowAssigner<u32>;

/// Starts a job that gives each window, its records, and when it fired.
fn start(options: &Options, feed: &Feed<u32>, assigner: Assigner) -> Running<(TimeWindow, Vec<u32>, Time)> {
    let feed = feed.clone();
    Running::start(options, move |env| {
        env.source(feed.clone()).window_all(assigner()).process(|context, records, out| {
            out.collect((context.window(), records, now()));
            Ok(())
        })
    })
}

#[test]
fn the_wall_clock_fires_windows_while_the_source_is_quiet() {
    let kinds: [(Assigner, usize); 3] = [
        (|| TumblingProcessingTimeWindows::of(ms(60)), 1),
        (|| SlidingProcessingTimeWindows::of(ms(60), ms(20)), 3),
        (|| ProcessingTimeSessionWindows::with_gap(ms(60)), 1),
    ];
    in_every_mode(|options| {
        for (assigner, windows) in kinds {
            let feed = Feed::new(1);
            let mut job = start(&options, &feed, assigner);
            for record in 0..2 {
                let sent = now();
                feed.send(0, [record]);
                for (window, records, fired) in job.next(windows) {
                    assert_eq!((records, window.end() - window.start()), (vec![record], 60));
                    assert!(sent < window.end() && window.end() <= fired);
                }
            }
            assert_eq!(job.stop().unwrap(), []);
        }
    });
}

#[test]
fn a_processing_time_window_survives_a_restore_and_fires_when_the_input_ends() {
    let (folder, feed) = (tempfile::tempdir().unwrap(), Feed::new(1));
    let hour = || ProcessingTimeSessionWindows::with_gap(Duration::from_secs(3600));
    let job = start(&checkpointed(&folder, 1), &feed, hour);
    feed.send(0, [1, 2]);
    eventually("the window to have its input", || job.handle().total("numRecordsIn") == 2);
    assert_eq!(job.stop().unwrap(), []);

    feed.send(0, [3]);
    feed.finish();
    let output = start(&checkpointed(&folder, 3), &feed, hour).finish().unwrap();
    assert_eq!(output.into_iter().map(|(_, records, _)| records).collect::<Vec<_>>(), [[1, 2, 3]]);
}
