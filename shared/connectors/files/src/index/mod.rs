//! What a log has delivered, as SQLite files that never change. A run adds a layer with only its own
//! entries, and newer layers hide older ones, so what it writes follows the changes and not the table.

mod contents;
mod layer;
mod open;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::sync::Arc;

pub use contents::Contents;
use futures::{StreamExt, stream};
use layer::LayerFile;
use open::{OpenLayer, scratch_fault, unreadable};
pub use open::{OpenLayers, RESTORE};
use strandline_data::Result;
use strandline_model::Claim;
use strandline_model::dedup::Seen;
use tokio::io::AsyncReadExt;

use crate::entry::Layer;
use crate::names;
use crate::object::Object;
use crate::threads::{blocking, locked};

/// A layer is merged into the next unless it is this many times larger, which keeps layers few.
const GROWTH: u64 = 4;
/// What may stay open for later calls. An open layer from S3 takes scratch space.
const KEPT_LAYERS_MAX: usize = 32;
const KEPT_ENTRIES_MAX: u64 = 2_000_000;
const UPLOAD_PIECE_BYTES: u64 = 1 << 20;

/// Oldest layer first.
#[derive(Clone)]
pub struct Index(Vec<Arc<OpenLayer>>);

impl Index {
    pub async fn open(object: &Object, layers: &[Layer]) -> Result<Self> {
        let kept = &object.open_layers.0;
        make_room(&mut locked(kept), layers);
        let mut opened = Vec::new();
        for layer in layers {
            let known = locked(kept).get(&layer.name).cloned();
            let open = match known {
                Some(open) => open,
                None => Arc::new(open_layer(object, layer).await?),
            };
            locked(kept).insert(layer.name.clone(), open.clone());
            opened.push(open);
        }
        Ok(Self(opened))
    }

    fn find(&self, mut wanted: Vec<u128>, found: &mut HashMap<u128, Seen>) -> Result<()> {
        self.0.iter().rev().try_for_each(|layer| layer.with(|file| file.find(&mut wanted, found)))
    }

    /// The first entries of a range of identities.
    fn scan(&self, first: u128, last: u128, entries_max: usize) -> Result<Vec<(u128, Seen)>> {
        let mut newest = BTreeMap::new();
        for layer in &self.0 {
            newest.extend(layer.with(|file| file.scan(first, last, entries_max))?);
        }
        Ok(newest.into_iter().take(entries_max).collect())
    }
}

fn make_room(kept: &mut HashMap<String, Arc<OpenLayer>>, wanted: &[Layer]) {
    if kept.len() > KEPT_LAYERS_MAX
        || kept.values().map(|layer| layer.entries).sum::<u64>() > KEPT_ENTRIES_MAX
    {
        kept.retain(|name, _| wanted.iter().any(|layer| layer.name == *name));
    }
}

async fn open_layer(object: &Object, layer: &Layer) -> Result<OpenLayer> {
    let key = object.layout.own(&layer.name);
    let (local, location, entries) =
        (object.store.fetch(&key).await?, object.store.locate(&key), layer.entries);
    blocking(move || {
        let file = LayerFile::open((*local).as_ref()).map_err(|error| unreadable(&location, &error))?;
        Ok(OpenLayer { file: file.into(), entries, location })
    })
    .await
}

/// In order, so that look-ups walk each file once.
fn sorted(identities: &[u128]) -> Vec<u128> {
    let mut sorted = identities.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted
}

/// The layer that an attempt is building.
pub struct Additions {
    below: Index,
    layer: LayerFile,
    scratch: File,
}

impl Additions {
    pub fn over(below: Index) -> Result<Self> {
        let scratch = tempfile::NamedTempFile::new().map_err(|error| scratch_fault(&error))?;
        let (layer, scratch) = LayerFile::create(scratch).map_err(|error| scratch_fault(&error))?;
        Ok(Self { below, layer, scratch })
    }

    pub fn find(&self, identities: &[u128]) -> Result<HashMap<u128, Seen>> {
        let (mut wanted, mut found) = (sorted(identities), HashMap::new());
        self.layer.find(&mut wanted, &mut found).map_err(|error| scratch_fault(&error))?;
        self.below.find(wanted, &mut found).map(|()| found)
    }

    pub fn remember(&mut self, entries: &[(u128, Seen)]) -> Result<()> {
        self.layer.put(entries).map_err(|error| scratch_fault(&error))
    }

    /// Stores the layer and returns the whole new index. `below` names the layers that it was built over.
    pub async fn save(self, object: &Object, claim: &Claim, below: &[Layer]) -> Result<Vec<Layer>> {
        let (scratch, entries, kept) = blocking(move || self.merge()).await?;
        let mut layers = below[..kept].to_vec();
        if entries > 0 {
            let name = names::attempt_name(claim, "sqlite");
            let content = stream::try_unfold(tokio::fs::File::from_std(scratch), next_piece).boxed();
            object.reveal(&object.hide(claim, object.layout.own(&name), content).await?).await?;
            layers.push(Layer { name, entries });
        }
        Ok(layers)
    }

    /// Returns the finished file, its entries, and how many layers stay below it.
    fn merge(self) -> Result<(File, u64, usize)> {
        let Self { below: Index(mut below), layer, scratch } = self;
        loop {
            let entries = layer.entries().map_err(|error| scratch_fault(&error))?;
            let Some(older) = below.pop_if(|older| older.entries < entries * GROWTH) else {
                layer.close().map_err(|error| scratch_fault(&error))?;
                return Ok((scratch, entries, below.len()));
            };
            older.with(|file| layer.absorb(file))?;
        }
    }
}

async fn next_piece(mut file: tokio::fs::File) -> Result<Option<(bytes::Bytes, tokio::fs::File)>> {
    let mut piece = Vec::with_capacity(UPLOAD_PIECE_BYTES as usize);
    let read = (&mut file).take(UPLOAD_PIECE_BYTES).read_to_end(&mut piece).await;
    Ok((read.map_err(|error| scratch_fault(&error))? > 0).then(|| (piece.into(), file)))
}
