//! A child process, and what it printed.

use std::fmt;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use crate::environment::wait_for;

/// It is killed when dropped. Its output goes to files, so it never waits for a reader.
pub struct Running {
    child: Child,
    command: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let handle = |file: &NamedTempFile| file.reopen().expect("a temporary file");
        let child = command.stdin(Stdio::null()).stdout(handle(&stdout)).stderr(handle(&stderr)).spawn();
        let command = format!("{command:?}");
        Self {
            child: child.unwrap_or_else(|e| panic!("cannot start {command}: {e}")),
            command,
            stdout,
            stderr,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("the child's status").is_some()
    }

    /// Sends a signal by name: `INT`, `TERM`, `STOP`, `CONT`.
    pub fn signal(&self, name: &str) {
        Outcome::of(Command::new("kill").args(["-s", name, &self.id().to_string()])).success();
    }

    /// `kill -9`.
    pub fn kill(mut self) -> Outcome {
        self.child.kill().expect("the child can be killed");
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let status = wait_for(&self.command, || self.child.try_wait().expect("the child's status"));
        Outcome {
            code: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
            command: self.command.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() && std::thread::panicking() {
            eprintln!("still running: {}\n{}", self.command, self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).expect("the child's output")).into_owned()
}

pub struct Outcome {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    /// Runs any command to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).wait()
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit status {code} from {self:?}");
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard output or standard error holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?} from {self:?}");
        self
    }

    /// Standard output, which must be one JSON document.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("expected JSON ({error}) from {self:?}"),
        }
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, stdout, stderr, command } = self;
        write!(f, "{command}\n--- exit status: {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}
