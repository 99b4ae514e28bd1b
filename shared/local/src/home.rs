//! The `.strandline` folder, which any number of processes may share.

use std::fs::{self, DirBuilder};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use strandline_data::Result;
use strandline_ports::State;

use crate::locks::Locks;
use crate::stage::FolderStage;
use crate::state::SqliteState;
use crate::unusable;

pub struct Home {
    pub(crate) state: Arc<SqliteState>,
    pub(crate) stage: Arc<FolderStage>,
    pub(crate) locks: Locks,
}

impl Home {
    /// Creates the folder if it is missing.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = create(folder).map_err(unusable(folder))?;
        let locks = Locks::new(folder.join("locks"));
        // SQLite does not wait for its turn when two processes switch a new file to WAL.
        let _setting_up = locks.setup()?;
        let state = SqliteState::open(&folder.join("state.db"), &format!("folder {}", folder.display()))?;
        Ok(Self { state: Arc::new(state), stage: Arc::new(FolderStage::new(folder.join("stage"))), locks })
    }

    pub fn state(&self) -> Arc<dyn State> {
        self.state.clone()
    }
}

/// Staged batches are the user's rows, so the folder is for its owner alone, and kept out of Git.
fn create(folder: &Path) -> std::io::Result<PathBuf> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder.join("locks"))?;
    builder.create(folder.join("stage"))?;
    let ignore = folder.join(".gitignore");
    if !ignore.exists() {
        fs::write(ignore, "*\n")?;
    }
    folder.canonicalize()
}
