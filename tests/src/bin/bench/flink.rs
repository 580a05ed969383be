//! Runs the Java jobs in tests/flink.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::Outcome;

pub(crate) struct Flink {
    class_path: String,
}

impl Flink {
    /// Installs Flink unless it is there, and compiles the jobs.
    pub(crate) fn compile() -> Outcome<Self> {
        let class_path = output_of(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/flink/compile")))?;
        Ok(Self { class_path: class_path.trim_end().to_owned() })
    }

    /// Runs a class, given with its arguments as `words`, in a JVM of its own that is set for throughput.
    pub(crate) fn run(&self, folder: &Path, words: &str) -> Outcome {
        let mut java = Command::new("java");
        java.current_dir(folder).args(["-XX:+UseParallelGC", "-Xms3g", "-Xmx3g", "-cp", &self.class_path]);
        output_of(java.args(words.split(' '))).map(drop)
    }
}

fn output_of(command: &mut Command) -> Outcome<String> {
    let output =
        command.stderr(Stdio::inherit()).output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
