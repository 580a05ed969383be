//! Tables that are kept in files.

use std::fs;
use std::path::Path;

use flott::connectors::Files;
use flott::formats::{ByExtension, Format};
use flott::{Change, Options};
use flott_tests::dataflow::{Running, in_every_mode};
use tempfile::tempdir;

use super::{Event, append, checkpointed, named_pipe, workers};

/// Shows a row as its number, and a snapshot between brackets.
fn start(options: &Options, path: &Path, follow: bool) -> Running<String> {
    let path = path.to_owned();
    Running::start(options, move |env| {
        let table = Files::table(&path, ByExtension::new().typed::<Event>().map(Change::Upsert));
        env.source(if follow { table.follow() } else { table }).map(|change| match change {
            Change::Upsert(row) => row.n.to_string(),
            Change::SnapshotBegin => "[".to_owned(),
            Change::SnapshotEnd => "]".to_owned(),
            other => panic!("{other:?}"),
        })
    })
}

fn read(options: &Options, path: &Path) -> String {
    start(options, path, false).finish().unwrap().join(" ")
}

/// Replaces a file in one step.
fn save(path: &Path, text: &str) {
    let hidden = path.with_file_name(".saved");
    fs::write(&hidden, text).unwrap();
    fs::rename(hidden, path).unwrap();
}

#[test]
fn a_folder_is_read_in_the_order_of_its_names() {
    let folder = tempdir().unwrap();
    append(&folder.path().join("b.jsonl"), "{\"n\":3}");
    append(&folder.path().join("c.csv"), "n\n4\n5\n6\n");
    append(&folder.path().join("a.csv"), "n\n1\n2");
    in_every_mode(|options| assert_eq!(read(&options, folder.path()), "1 2 3 4 5 6"));
}

#[test]
fn a_restart_reloads_an_edited_table_and_adds_nothing_to_an_unchanged_one() {
    let (folder, state) = (tempdir().unwrap(), tempdir().unwrap());
    let at = |name: &str| folder.path().join(name);
    let again = |workers| read(&checkpointed(workers, state.path()), folder.path());
    append(&at("a.csv"), "n\n1\n2\n");
    assert_eq!(again(2), "1 2");
    assert_eq!(again(1), "");
    append(&at("a.csv"), "3\n");
    append(&at("b.csv"), "n\n4\n");
    assert_eq!(again(3), "3 4");
    save(&at("a.csv"), "n\n1\n7\n3\n");
    assert_eq!(again(2), "[ 1 7 3 4 ]");
    assert_eq!(again(2), "");
    append(&at("a.csv"), "8\n");
    assert_eq!(again(1), "[ 1 7 3 8 4 ]");
    fs::remove_file(at("a.csv")).unwrap();
    assert_eq!(again(1), "[ 4 ]");
    fs::remove_file(at("b.csv")).unwrap();
    assert_eq!(again(1), "[ ]");
}

#[test]
fn a_restart_reloads_a_pipe() {
    let (folder, state) = (tempdir().unwrap(), tempdir().unwrap());
    let path = folder.path().join("rules.csv");
    named_pipe(&path);
    for (text, expected) in [("n\n1\n2", "1 2"), ("n\n2\n", "[ 2 ]")] {
        let job = start(&checkpointed(2, state.path()), &path, true);
        fs::write(&path, text).unwrap();
        assert_eq!(job.finish().unwrap().join(" "), expected);
    }
}

#[test]
fn a_followed_table_takes_appended_rows_and_reloads_after_edits() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("rules.csv");
    append(&path, "n\n1\n2");
    let mut job = start(&workers(2), &path, true);
    assert_eq!(job.next(2), ["1", "2"]);
    append(&path, "\n3\n");
    assert_eq!(job.next(1), ["3"]);
    save(&path, "n\n1\n3");
    assert_eq!(job.next(4), ["[", "1", "3", "]"]);
    append(&path, "0\n");
    assert_eq!(job.next(4), ["[", "1", "30", "]"]);
    append(&path, "4");
    assert_eq!(job.next(1), ["4"]);
    assert_eq!(job.stop().unwrap(), [""; 0]);
}

#[test]
fn an_unreadable_edit_never_replaces_a_followed_table() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("rules.csv");
    append(&path, "n\n1\n");
    let mut job = start(&workers(1), &path, true);
    assert_eq!(job.next(1), ["1"]);
    save(&path, "n\n2\noops\n3\n");
    assert_eq!(job.next(2), ["[", "2"]);
    save(&path, "n\n2\n3\n");
    assert_eq!(job.next(4), ["[", "2", "3", "]"]);
}
