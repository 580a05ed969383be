//! Parts that a checkpoint lists, when the job that restores it is not quite the one that wrote them.

use std::fs;

use flott_tests::checkpoints::{CheckpointFolder, only_savepoint};
use flott_tests::cli::{Process, Signal, Workspace};
use flott_tests::dataflow::sorted;
use flott_tests::rest::Rest;

use super::lines;

const JOB: &str = "match --events in.jsonl --rules all.csv -p 1";

/// A running job whose checkpoint lists a growing part in `out/`, with the events 0 to 2.
struct Rolling {
    files: Workspace,
    state: CheckpointFolder,
    rest: Rest,
}

impl Rolling {
    fn start() -> (Self, Process) {
        let files = Workspace::with(&[("all.csv", "id,predicate\nall,n >= 0\n"), ("in.jsonl", &lines(0..3))]);
        let (state, rest) = (CheckpointFolder::default(), Rest::default());
        let mut process = files.start(&format!(
            "{JOB} --follow --output out/ --roll-age 1h --checkpoint-dir {} --checkpoint-interval 50ms --rest {}",
            state.path().display(),
            rest.address
        ));
        process.wait_until("three hidden lines", |_| {
            let parts = fs::read_dir(files.path("out")).into_iter().flatten();
            parts.map(|part| fs::read_to_string(part.unwrap().path()).unwrap().lines().count()).eq([3])
        });
        state.await_checkpoint();
        (Self { files, state, rest }, process)
    }

    fn resume(&self, output: &str) {
        let state = self.state.path().display();
        self.files.run(&format!("{JOB} --output {output} --checkpoint-dir {state}")).succeeded();
    }

    fn numbers(&self, folder: &str) -> Vec<u64> {
        sorted(self.files.records(folder).iter().map(|found| found["event"]["n"].as_u64().unwrap()).collect())
    }
}

#[test]
fn a_savepoint_completes_the_parts_and_a_second_job_can_start_from_it() {
    let (job, mut process) = Rolling::start();
    job.files.run(&format!("savepoint saved -m {}", job.rest.address)).succeeded();
    process.wait_until("the part", |_| job.numbers("out") == [0, 1, 2]);
    let savepoint = only_savepoint(&job.files.path("saved"));
    let second =
        format!("{JOB} --output out/ --checkpoint-dir second --from-savepoint {}", savepoint.display());
    job.files.run(&second).succeeded();
    process.stop().succeeded();
    assert_eq!(job.numbers("out"), [0, 1, 2]);
}

#[test]
fn a_part_is_left_to_the_job_that_is_writing_it() {
    let (job, process) = Rolling::start();
    let state = job.state.path().display();
    // Its checkpoint folder must hold still to be read and copied.
    process.signal_group(Signal::STOP);
    let second =
        job.files.run(&format!("{JOB} --output out/ --checkpoint-dir second --from-savepoint {state}"));
    second.succeeded().said(&["left to the running job"]);

    for file in fs::read_dir(job.state.path()).unwrap().map(Result::unwrap) {
        let name = format!("copy/{}", file.file_name().display());
        job.files.write(&name, fs::read(file.path()).unwrap());
    }
    job.files.run(&format!("{JOB} --output out/ --checkpoint-dir copy")).failed(1, &["stop that job first"]);
    assert_eq!(job.numbers("out"), [0; 0]);

    process.signal_group(Signal::CONT);
    process.stop().succeeded();
    assert_eq!(job.numbers("out"), [0, 1, 2]);
}

#[test]
fn a_killed_jobs_part_is_published_where_it_was_written() {
    for (output, in_other) in [("other/", vec![3]), ("-", vec![])] {
        let (job, process) = Rolling::start();
        drop(process);
        job.files.append("in.jsonl", &lines(3..4));
        job.resume(output);
        job.resume("out/");
        assert_eq!((job.numbers("out"), job.numbers("other")), (vec![0, 1, 2], in_other));
    }
}

#[test]
fn a_part_that_another_job_has_cut_shorter_is_warned_of() {
    let (job, process) = Rolling::start();
    drop(process);
    let hidden = fs::read_dir(job.files.path("out")).unwrap().next().unwrap().unwrap();
    let first_line =
        fs::read_to_string(hidden.path()).unwrap().split_inclusive('\n').next().unwrap().to_owned();
    job.files.write(&format!("out/{}", &hidden.file_name().to_str().unwrap()[1..]), first_line);
    fs::remove_file(hidden.path()).unwrap();
    let resumed =
        job.files.run(&format!("{JOB} --output out/ --checkpoint-dir {}", job.state.path().display()));
    resumed.succeeded().said(&["will not write the rest again"]);
}

#[test]
fn a_folder_that_was_moved_takes_its_parts_along() {
    let (job, process) = Rolling::start();
    drop(process);
    fs::rename(job.files.path("out"), job.files.path("moved")).unwrap();
    job.resume("moved/");
    assert_eq!(job.numbers("moved"), [0, 1, 2]);
}

#[test]
fn a_sink_can_be_dropped_once_no_output_of_it_is_listed_or_when_that_is_given_up() {
    let files = Workspace::with(&[("all.csv", "id,predicate\nall,n >= 0\n"), ("in.jsonl", "oops\n")]);
    let run = |more| files.run(&format!("{JOB} --output out/ --roll-age 1h {more}"));
    run("--checkpoint-dir a --rejects rejects/").succeeded();
    let refusal = run("--checkpoint-dir a").said(&["sink `rejects`", "--allow-non-restored-state"]);
    assert_ne!(refusal.status, Some(0));
    run("--checkpoint-dir b --from-savepoint a --allow-non-restored-state")
        .succeeded()
        .said(&["dropping state `pending output` of operator `rejects`"]);

    run("--checkpoint-dir a --rejects rejects/").succeeded();
    run("--checkpoint-dir a").succeeded();
    assert_eq!(files.records("rejects").len(), 1);
}
