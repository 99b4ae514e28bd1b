//! A user's folder with a `strandline.yaml`, and the command line run inside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::environment::binary;
use crate::process::{Outcome, Running};

const CONFIG: &str = "strandline.yaml";

pub struct Project {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Project {
    /// A folder with no config.
    pub fn empty() -> Self {
        Self { folder: TempDir::new().expect("a temporary folder"), variables: Vec::new() }
    }

    pub fn new(config: &str) -> Self {
        let project = Self::empty();
        project.configure(config);
        project
    }

    /// A config as `configure_task` writes it.
    pub fn between(source: &str, target: &str, task_keys: &str) -> Self {
        let project = Self::empty();
        project.configure_task(source, target, task_keys);
        project
    }

    /// Replaces the config.
    pub fn configure(&self, config: &str) {
        self.write(CONFIG, config);
    }

    /// Replaces the config with the connections `src` and `dst`, each a URL or a one-line map, and the task `main`
    /// with its further keys, such as `"commit_interval: 10\nobjects: {t: {cursor: id}}"`.
    pub fn configure_task(&self, source: &str, target: &str, task_keys: &str) {
        let keys = task_keys.replace('\n', "\n    ");
        self.configure(&format!(
            "connections:\n  src: {source}\n  dst: {target}\ntasks:\n  main:\n    source: src\n    target: dst\n    {keys}\n"
        ));
    }

    /// Sets a variable for every later command.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap_or(self.dir())).expect("the project's folder is writable");
        fs::write(path, content).expect("the project's folder is writable");
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("cannot read {relative}: {error}"))
    }

    /// `strandline` with these arguments, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary("strandline"));
        command.args(arguments).current_dir(self.dir());
        // Without the variables of `scripts/servers`, the SDK must still not look for a real account.
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
        let endpoint = std::env::var("STRANDLINE_TEST_MINISTACK");
        command.env("AWS_ENDPOINT_URL", endpoint.as_deref().unwrap_or("http://127.0.0.1:9"));
        command.envs(self.variables.iter().cloned());
        command
    }

    #[track_caller]
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// Runs to the end, whatever the exit status.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.spawn(arguments).wait()
    }

    /// Runs with `--json`, asserts exit status 0, and gives the document.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        self.run(&[&["--json"], arguments].concat()).success().json()
    }
}
