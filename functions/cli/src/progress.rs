//! A bar for each object under way, on standard error when that is a terminal.

use std::collections::HashMap;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use strandline_engine::Engine;
use strandline_model::Status;

use crate::text::{grouped, harmless};

/// More would scroll off a terminal.
const BARS_MAX: usize = 12;
const OBJECT_BAR: &str = "{spinner} {prefix:24!} {bar:24.cyan/blue} {elapsed:>4} {wide_msg}";
const FLUSH_LINE: &str = "{spinner} {wide_msg}";

pub struct Progress {
    screen: MultiProgress,
    bars: HashMap<String, ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        Self { screen: MultiProgress::new(), bars: HashMap::new() }
    }

    /// A report that cannot be read leaves the bars as they are: the run does not depend on them.
    pub async fn show(&mut self, engine: &Engine, run_id: &str) {
        if self.screen.is_hidden() {
            return;
        }
        let Ok(run) = engine.reports().report(run_id).await else { return };
        let mut earlier = std::mem::take(&mut self.bars);
        let mut bar = |name: &str, template: &str| {
            let bar = earlier.remove(name).unwrap_or_else(|| self.screen.add(new_bar(name, template)));
            self.bars.insert(name.to_owned(), bar.clone());
            bar
        };
        for object in run.objects.iter().filter(|object| object.status == Status::Running).take(BARS_MAX) {
            let (bar, chunks) = (bar(&object.object, OBJECT_BAR), object.chunks);
            bar.set_length(2 * u64::from(chunks.total.max(1)));
            bar.set_position(u64::from(chunks.extracted + chunks.merged));
            bar.set_message(format!("{} rows read", grouped(object.counts.read)));
        }
        if let Some(flushes) = run.flushes {
            bar("", FLUSH_LINE).set_message(format!("{flushes} flushes so far; Ctrl-C stops"));
        }
    }
}

fn new_bar(name: &str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    ProgressBar::new(1)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(harmless(name))
        .with_finish(ProgressFinish::AndClear)
}
