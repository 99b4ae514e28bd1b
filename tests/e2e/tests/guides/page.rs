//! Follows a Markdown page as a reader would, one code block after another.
//!
//! - A `yaml` block that starts with a comment naming `strandline.yaml` becomes the config, and a `diff` block edits it.
//! - In a `console` block, each `$ command` runs in Bash. It must exit with 0, or with what a following
//!   `$ echo $?` shows. If the page shows its output, that must match, with `...` standing for any text.
//! - Other blocks are left to the test, which gets them from [`Page::block`].

use std::collections::VecDeque;
use std::process::Command;
use std::{env, fs};

use strandline_testkit::{Outcome, Project, Running, binary, repository, wait_until};

pub struct Page {
    pub project: Project,
    /// Where the reader's shell is, within the project.
    folder: String,
    blocks: VecDeque<Block>,
    server: Option<Running>,
}

struct Block {
    heading: String,
    language: String,
    text: String,
}

impl Page {
    /// `replacements` put the test's own bucket, org or folder in place of the page's.
    pub fn open(path: &str, project: Project, replacements: &[(&str, &str)]) -> Self {
        let text = fs::read_to_string(repository().join("docs").join(path)).unwrap();
        let text = replacements.iter().fold(text, |text, (from, to)| text.replace(from, to));
        Self { project, folder: String::new(), blocks: blocks(&text), server: None }
    }

    /// Follows the page up to the first block under this heading.
    pub fn follow_to(&mut self, heading: &str) {
        while self.blocks.front().expect("a block under that heading").heading != heading {
            self.follow_block();
        }
    }

    pub fn follow_to_end(&mut self) {
        while !self.blocks.is_empty() {
            self.follow_block();
        }
    }

    /// Follows the page up to the next block in this language, and gives its text.
    pub fn block(&mut self, language: &str) -> String {
        while self.blocks.front().expect("a block in that language").language != language {
            self.follow_block();
        }
        self.blocks.pop_front().unwrap().text
    }

    /// Runs a command line, with standard error merged into standard output as on a terminal.
    pub fn shell(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.bash(&format!("exec 2>&1; {line}")))
    }

    fn follow_block(&mut self) {
        let Block { heading, language, text } = self.blocks.pop_front().unwrap();
        let config = self.project.path(&self.folder).join("strandline.yaml");
        match language.as_str() {
            "yaml" if text.lines().next().is_some_and(|line| line.ends_with("strandline.yaml")) => {
                fs::write(config, text).unwrap();
            }
            "diff" => {
                let (old, before) = (fs::read_to_string(&config).unwrap(), diff_side(&text, '+'));
                assert!(old.contains(&before), "the diff under {heading:?} does not apply to:\n{old}");
                fs::write(config, old.replacen(&before, &diff_side(&text, '-'), 1)).unwrap();
            }
            "console" => self.follow_session(&text),
            _ => panic!("nothing tests the {language} block under {heading:?}"),
        }
    }

    fn follow_session(&mut self, session: &str) {
        let session = format!("\n{session}");
        let mut steps =
            session.split("\n$ ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, ""))).peekable();
        while let Some((line, shown)) = steps.next() {
            let status = steps.next_if(|(line, _)| *line == "echo $?");
            let status = status.map_or(0, |(_, status)| status.trim().parse().unwrap());
            let printed = match line.strip_prefix("cd ") {
                Some(folder) => {
                    self.folder = folder.to_owned();
                    String::new()
                }
                None if line == "strandline serve" => self.serve(),
                None => self.shell(line).exits(status).stdout,
            };
            assert!(
                shown.trim().is_empty() || matches(&steady(shown), &steady(&printed)),
                "for `{line}` the page shows:\n{shown}\nbut it printed:\n{printed}"
            );
        }
    }

    /// Leaves the server running, on a free port, and gives its first line.
    fn serve(&mut self) -> String {
        let server = Running::start(&mut self.bash("exec strandline serve --listen 127.0.0.1:0 2>&1"));
        wait_until("the server's first line", || server.stdout().contains('\n'));
        self.server.insert(server).stdout().lines().next().unwrap().to_owned()
    }

    /// Bash with the project's variables, and the built `strandline` first on its path.
    fn bash(&self, script: &str) -> Command {
        let strandline = self.project.command(&[]);
        let path =
            format!("{}:{}", binary("strandline").parent().unwrap().display(), env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-c", script]).current_dir(self.project.path(&self.folder));
        bash.envs(strandline.get_envs().filter_map(|(name, value)| Some((name, value?))));
        bash.env("PATH", path).env("PSQLRC", "/dev/null");
        bash
    }
}

fn blocks(page: &str) -> VecDeque<Block> {
    let (mut blocks, mut heading, mut lines) = (VecDeque::new(), "", page.lines());
    while let Some(line) = lines.next() {
        if let Some(title) = line.strip_prefix("## ") {
            heading = title;
        } else if let Some(language) = line.strip_prefix("```") {
            let text =
                lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
            blocks.push_back(Block { heading: heading.to_owned(), language: language.to_owned(), text });
        }
    }
    blocks
}

/// The lines of a diff that do not start with `other`, without their first character.
fn diff_side(diff: &str, other: char) -> String {
    diff.lines().filter(|line| !line.starts_with(other)).flat_map(|line| [&line[1..], "\n"]).collect()
}

/// The words of some output, without the run ids, times, durations and ports that differ between runs.
fn steady(output: &str) -> String {
    let varies = |word: &str| {
        let run_id = word.len() == 26 && word.chars().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase());
        let time = word.starts_with("20") && word.get(10..11) == Some("T");
        let duration = word.trim_end_matches(',').strip_suffix('s').is_some_and(|n| n.parse::<f64>().is_ok());
        run_id || time || duration || word.starts_with("http://127.0.0.1:")
    };
    output.split_whitespace().map(|word| if varies(word) { "*" } else { word }).collect::<Vec<_>>().join(" ")
}

fn matches(shown: &str, printed: &str) -> bool {
    let Some((start, shown)) = shown.split_once("...") else { return shown == printed };
    printed
        .strip_prefix(start)
        .is_some_and(|rest| (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|rest| matches(shown, rest)))
}

#[test]
fn output_must_match_except_for_what_varies_or_is_left_out() {
    let printed =
        steady("run 01MB21KRBDSNSQ2DHWBAPYG835 failed after 0.16s\n  read   2\nerror: row 7; fix it");
    let shows = |shown| matches(&steady(shown), &printed);
    assert!(shows("run 01MB21KR1P6D3YAMRGYAZAKR9Y failed after 3.00s\n read 2\n..."));
    assert!(shows("...\nerror: row 7; ..."));
    assert!(!shows("...\nread 3\n..."));
    assert!(!shows("...\nerror: row 7;"));
}
