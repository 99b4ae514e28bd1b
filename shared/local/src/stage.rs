//! Staged batches as files.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use strandline_data::{Fault, Result};
use strandline_ports::Stage;
use tokio::sync::RwLock;

use crate::unusable;

pub struct FolderStage {
    root: PathBuf,
    /// A write goes on when its caller is dropped. Removal waits for it, or the folder would come back.
    writes: Arc<RwLock<()>>,
}

impl FolderStage {
    pub fn new(root: PathBuf) -> Self {
        Self { root, writes: Arc::default() }
    }

    /// Puts a folder's batches on the disk. Only a paused run needs that: any other starts afresh after a power cut.
    pub(crate) async fn sync(&self, folder: &str) -> Result<()> {
        blocking(self.path(folder)?, |folder| {
            files(folder)?.iter().try_for_each(|file| File::open(file)?.sync_all())
        })
        .await
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        let is_segment = |segment: &str| {
            !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        if !key.split('/').all(is_segment) {
            return Err(Fault::bug(format!("`{key}` is not a stage key")));
        }
        Ok(self.root.join(key))
    }

    /// The extension lets one key be the folder of another.
    fn file(&self, key: &str) -> Result<PathBuf> {
        Ok(self.path(key)?.with_extension("arrow"))
    }
}

#[async_trait]
impl Stage for FolderStage {
    async fn put(&self, key: &str, parts: Vec<Bytes>) -> Result<()> {
        let writing = self.writes.clone().read_owned().await;
        blocking(self.file(key)?, move |path| {
            let _writing = writing;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let partial = path.with_extension("partial");
            let mut file = BufWriter::new(File::create(&partial)?);
            parts.iter().try_for_each(|part| file.write_all(part))?;
            file.flush()?;
            fs::rename(partial, path)
        })
        .await
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(mut file) = blocking(self.file(key)?, |path| if_present(File::open(path))).await? else {
            return Ok(None);
        };
        // Allocated here, because glibc keeps freed memory for each of the many blocking threads.
        let mut bytes = Vec::with_capacity(file.metadata().map_or(0, |file| file.len() as usize));
        blocking(self.file(key)?, move |_| file.read_to_end(&mut bytes).map(|_| Some(bytes.into()))).await
    }

    async fn remove(&self, folder: &str) -> Result<()> {
        drop(self.writes.write().await);
        blocking(self.path(folder)?, |path| if_present(fs::remove_dir_all(path)).map(drop)).await
    }

    async fn folders(&self) -> Result<Vec<String>> {
        blocking(self.root.clone(), |root| {
            let first_segment = |file: &PathBuf| {
                let first = file.strip_prefix(root).ok()?.iter().next()?;
                Some(Path::new(first).file_stem()?.to_str()?.to_owned())
            };
            let mut folders: Vec<_> = files(root)?.iter().filter_map(first_segment).collect();
            folders.sort();
            folders.dedup();
            Ok(folders)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || work(&path).map_err(unusable(&path))).await.map_err(Fault::bug)?
}

/// Every file below `folder`.
fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let path = entry?.path();
        found.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    Ok(found)
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
