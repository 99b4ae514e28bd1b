//! Serves the sample org, with a config that replicates it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use strandline_salesforce_sim::{Simulator, sample};

const CHANGE_INTERVAL: Duration = Duration::from_secs(5);

/// A sample Salesforce org on loopback. Without a command it serves until Ctrl-C, and its rows keep changing.
#[derive(Parser)]
#[command(name = "salesforce-sim")]
struct Arguments {
    /// Gets a strandline.yaml that copies the org into crm.db, unless it has one
    dir: PathBuf,
    #[arg(long, default_value_t = 8701)]
    port: u16,
    /// Runs in DIR, such as `strandline run`; the org stops when it ends
    #[arg(last = true)]
    command: Vec<String>,
}

fn main() -> Result<ExitCode> {
    let Arguments { dir, port, command } = Arguments::parse();
    let simulator =
        Simulator::on_port(port).with_context(|| format!("port {port} is not free; choose a --port"))?;
    sample::fill(&mut simulator.org());
    let path = dir.join("strandline.yaml");
    if !path.exists() {
        fs::create_dir_all(&dir)
            .and_then(|()| fs::write(&path, config(&simulator)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    eprintln!("The sample org is at {}, and {} copies it.", simulator.url(), path.display());
    if let Some((program, arguments)) = command.split_first() {
        let status = Command::new(program).args(arguments).current_dir(&dir).status();
        let code = status.with_context(|| format!("cannot run `{program}`"))?.code();
        return Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from));
    }
    eprintln!("Try: strandline -c {} run", path.display());
    for round in 0.. {
        std::thread::sleep(CHANGE_INTERVAL);
        sample::change(&mut simulator.org(), round);
    }
    Ok(ExitCode::SUCCESS)
}

fn config(simulator: &Simulator) -> String {
    format!(
        "connections:
  crm: {}
  copy: sqlite:crm.db

tasks:
  sales:
    source: crm
    target: copy
    min_interval: 0s
    objects:
      Account:
      Contact: {{deletes: soft}}
      Opportunity: {{api: bulk}}
      LoginHistory:
",
        simulator.connection()
    )
}
