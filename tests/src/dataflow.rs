//! Runs jobs inside the test process.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flott::connectors::Collect;
use flott::{DataStream, Environment, Execution, JobHandle, Options, Result};

/// The default options, with this many workers.
pub fn workers(count: usize) -> Options {
    Options::default().with_workers(count)
}

/// Runs `body` on one worker, on several, and on several whose channels are serialised as between processes.
pub fn in_every_mode(body: impl Fn(Options)) {
    for (workers, serialised) in [(1, false), (3, false), (2, true)] {
        println!("on {workers} workers, serialised: {serialised}");
        body(
            Options::default().with_workers(workers).with("flott.serialize-channels", serialised.to_string()),
        );
    }
}

/// Runs a job to its end, and gives what its stream held.
pub fn run<T: Send + 'static>(
    options: &Options,
    job: impl for<'s> Fn(&Environment<'s>) -> DataStream<'s, T> + Send + Sync + 'static,
) -> Result<Vec<T>> {
    Running::start(options, job).finish()
}

/// `items` in order, for output whose order depends on the workers.
pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// Waits until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    // Longer than the connectors wait for a server, so that their own error is the one reported.
    let deadline = Instant::now() + Duration::from_secs(150);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A job that runs beside the test. Dropping it stops the job.
pub struct Running<T> {
    handle: JobHandle,
    thread: Option<JoinHandle<Result>>,
    sink: Collect<T>,
    output: Vec<T>,
}

impl<T: Send + 'static> Running<T> {
    /// Starts a job whose stream is collected.
    pub fn start(
        options: &Options,
        job: impl for<'s> Fn(&Environment<'s>) -> DataStream<'s, T> + Send + Sync + 'static,
    ) -> Self {
        let (execution, sink) =
            (Execution::embedded(options).expect("the test's options are valid"), Collect::new());
        let (handle, collect) = (execution.handle(), sink.clone());
        let thread =
            thread::spawn(move || flott::execute(execution, move |env| _ = job(env).sink(collect.clone())));
        Self { handle, thread: Some(thread), sink, output: Vec::new() }
    }

    /// The job's handle, for its counters.
    pub fn handle(&self) -> &JobHandle {
        &self.handle
    }

    /// Waits for the next `count` records, and takes them.
    #[track_caller]
    pub fn next(&mut self, count: usize) -> Vec<T> {
        eventually(&format!("{count} records"), || {
            let has_ended = self.has_ended();
            self.output.extend(self.sink.take());
            assert!(self.output.len() >= count || !has_ended, "the job ended early: {:?}", self.join());
            self.output.len() >= count
        });
        self.output.drain(..count).collect()
    }

    /// Takes whatever has come out and has not been taken.
    pub fn so_far(&mut self) -> Vec<T> {
        self.output.drain(..).chain(self.sink.take()).collect()
    }

    /// Waits for the job to end by itself, and gives the rest of its output.
    #[track_caller]
    pub fn finish(mut self) -> Result<Vec<T>> {
        eventually("the job to end", || self.has_ended());
        self.join().map(|()| self.so_far())
    }

    /// Stops the job in good order, and gives the rest of its output.
    #[track_caller]
    pub fn stop(self) -> Result<Vec<T>> {
        self.handle.stop();
        self.finish()
    }

    fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn join(&mut self) -> Result {
        self.thread.take().map_or(Ok(()), |thread| thread.join().expect("a job reports panics as errors"))
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.handle.stop();
    }
}
