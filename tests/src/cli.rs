//! Runs the `flott` binary, and the examples.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::dataflow::eventually;

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are a folder of the repository")
}

/// The program `name` from the same build as the running test. For `flott`, the variable `FLOTT` can name another.
pub fn binary(name: &str) -> PathBuf {
    if let Some(path) = std::env::var_os("FLOTT").filter(|_| name == "flott") {
        return fs::canonicalize(path).expect("FLOTT names a file");
    }
    let own = std::env::current_exe().expect("a test knows its own path");
    let found = own.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
    found
        .unwrap_or_else(|| panic!("`{name}` is not built: run tests/run, or `cargo build --workspace` first"))
}

/// The JSON values in `text`, one a line.
pub fn records(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}

/// A temporary folder in which commands run, so that they can name files by their names alone.
pub struct Workspace(TempDir);

impl Default for Workspace {
    fn default() -> Self {
        Self(TempDir::new().expect("there is room for temporary files"))
    }
}

impl Workspace {
    /// A folder that holds these files, by name and content.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let workspace = Self::default();
        files.iter().for_each(|(name, content)| workspace.write(name, content));
        workspace
    }

    /// The full path of `name`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and makes its folder if need be.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Adds to the end of a file.
    pub fn append(&self, name: &str, content: &str) {
        fs::OpenOptions::new()
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(content.as_bytes())
            .unwrap();
    }

    /// The records in a file, or in the visible files of a folder. A folder that is not there has none.
    pub fn records(&self, name: &str) -> Vec<Value> {
        let path = self.path(name);
        let parts = fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap());
        let parts =
            parts.filter(|part| !part.file_name().as_encoded_bytes().starts_with(b".")).map(|it| it.path());
        let mut files: Vec<_> = parts.chain([path]).filter(|path| path.is_file()).collect();
        files.sort();
        files.iter().flat_map(|file| records(&fs::read_to_string(file).unwrap())).collect()
    }

    /// The command that runs `flott` here, with `words` split at spaces as its first arguments.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(binary("flott"));
        command.current_dir(self.0.path()).args(words.split_whitespace());
        command
    }

    /// Starts `flott` with `words`, split at spaces.
    pub fn start(&self, words: &str) -> Process {
        Process::start(&mut self.command(words))
    }

    /// Runs `flott` with `words`, split at spaces, to its end.
    pub fn run(&self, words: &str) -> Ended {
        self.start(words).finish()
    }

    /// Like [`Workspace::run`], with `more` arguments that may hold spaces.
    pub fn run_with(&self, words: &str, more: &[impl AsRef<OsStr>]) -> Ended {
        Process::start(self.command(words).args(more)).finish()
    }
}

/// A running program, in a process group of its own. Dropping it kills that group, and so does the
/// death of the tests: a supervised job would otherwise restart for ever.
pub struct Process {
    child: Child,
    /// Kills the group if its input ends without a line.
    guard: Child,
    stdin: Option<ChildStdin>,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    /// Starts `command`, with pipes to its standard streams.
    pub fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.process_group(0).spawn().expect("the program starts");
        let (stdout, stderr) =
            (Capture::of(child.stdout.take().unwrap()), Capture::of(child.stderr.take().unwrap()));
        let mut guard = Command::new("sh");
        guard.args(["-c", &format!("read -r _ || kill -9 -{}", child.id())]).process_group(0);
        let guard = guard
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts");
        Self { stdin: child.stdin.take(), child, guard, stdout, stderr }
    }

    /// The id of the process.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Writes a line to its standard input.
    pub fn send(&mut self, line: impl std::fmt::Display) {
        let sent = self.stdin.as_mut().expect("the input is open").write_all(format!("{line}\n").as_bytes());
        sent.unwrap_or_else(|error| panic!("{error}: {}", self.log()));
    }

    /// The records on its standard output so far.
    pub fn records(&self) -> Vec<Value> {
        records(&self.stdout.text())
    }

    /// Its standard output so far.
    pub fn output(&self) -> String {
        self.stdout.text()
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.stderr.text()
    }

    /// Waits until `condition` holds, and fails the test with the program's log if that ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        eventually(what, || {
            let has_ended =
                self.has_ended() && self.stdout.thread.is_finished() && self.stderr.thread.is_finished();
            let holds = condition(self);
            assert!(holds || !has_ended, "the program ended before {what}: {}", self.log());
            holds
        });
    }

    /// Waits until its standard output has had `count` records, and gives all that it has had.
    #[track_caller]
    pub fn wait_for_records(&mut self, count: usize) -> Vec<Value> {
        self.wait_until(&format!("{count} records"), |process| {
            process.stdout.text().lines().count() >= count
        });
        self.records()
    }

    /// Waits until its standard error has had `text`.
    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        self.wait_until(&format!("`{text}` in the log"), |process| process.log().contains(text));
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Signals the process alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process is there");
    }

    /// Signals the process and its children, as a terminal does.
    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).expect("the process is there");
    }

    /// Asks it to stop, and waits for that.
    #[track_caller]
    pub fn stop(mut self) -> Ended {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Closes its standard input, and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Ended {
        self.stdin = None;
        self.wait()
    }

    #[track_caller]
    fn wait(&mut self) -> Ended {
        eventually("the program's end", || {
            self.has_ended() && self.stdout.thread.is_finished() && self.stderr.thread.is_finished()
        });
        Ended { status: self.child.wait().unwrap().code(), stdout: self.stdout.text(), stderr: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once the process has been waited for, its id may be another's.
        if !self.has_ended() {
            let _just_ended = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
        let _ = self.guard.stdin.take().map(|mut input| writeln!(input));
        let _ = self.guard.wait();
        if thread::panicking() {
            eprintln!("the log of process {}:\n{}", self.id(), self.log());
        }
    }
}

/// The whole lines that have come through a pipe.
struct Capture {
    text: Arc<Mutex<String>>,
    thread: JoinHandle<()>,
}

impl Capture {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let text = Arc::new(Mutex::new(String::new()));
        let shared = text.clone();
        let lines = BufReader::new(pipe).lines().map_while(Result::ok);
        let thread =
            thread::spawn(move || lines.for_each(|line| shared.lock().unwrap().extend([&line, "\n"])));
        Self { text, thread }
    }

    fn text(&self) -> String {
        self.text.lock().unwrap().clone()
    }
}

/// What a program left behind.
#[derive(Debug)]
pub struct Ended {
    /// Its exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ended {
    /// Fails the test unless the program succeeded.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// The records on the standard output of a program that succeeded.
    #[track_caller]
    pub fn records(self) -> Vec<Value> {
        records(&self.succeeded().stdout)
    }

    /// Fails the test unless standard error has all of `pieces`, and no panic.
    #[track_caller]
    pub fn said(self, pieces: &[&str]) -> Self {
        let is_said = pieces.iter().all(|piece| self.stderr.contains(piece));
        assert!(is_said && !self.stderr.contains("panicked"), "wanted {pieces:?} in: {}", self.stderr);
        self
    }

    /// Fails the test unless the program ended with `status`, having [said](Self::said) all of `pieces`.
    #[track_caller]
    pub fn failed(self, status: i32, pieces: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self.said(pieces)
    }
}
