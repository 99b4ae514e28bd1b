//! A Parquet file. A batch's columns are encoded side by side, while the next batch is fetched.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::{Schema, SchemaRef};
use futures::future::{try_join, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{self, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use strandline_config::endpoint::Compression;
use strandline_data::{Column, Fault, RecordBatch, Result, bytes_in, key_text, text, views};
use strandline_model::{Claim, Reject};

use super::parquet_types::{self, Misfit};
use super::{Batches, Content, bad_row};
use crate::threads::{ENCODERS, blocking, locked};

/// Before encoding. A group stays in memory, encoded, until it is whole.
const ROW_GROUP_BYTES: usize = 32 << 20;
/// A column with more distinct values than fit here gains little, so it is better to find out early.
const DICTIONARY_BYTES_MAX: usize = 256 << 10;

type FileWriter = SerializedFileWriter<Vec<u8>>;
type RowGroup = Vec<Mutex<ArrowColumnWriter>>;

struct Shape {
    columns: Vec<Column>,
    key: Vec<Column>,
    schema: SchemaRef,
    writers: ArrowRowGroupWriterFactory,
}

pub fn file<'a>(
    compression: Option<Compression>,
    claim: &Claim,
    batches: Batches<'a>,
) -> Result<Content<'a>> {
    let columns = claim.table_columns();
    let schema = Arc::new(Schema::new(columns.iter().map(parquet_types::field).collect::<Vec<_>>()));
    let root = parquet_types::root(&schema, &columns).map_err(Fault::bug)?;
    let writer = FileWriter::new(Vec::new(), root, properties(compression).into()).map_err(Fault::bug)?;
    let writers = ArrowRowGroupWriterFactory::try_new(&writer, schema.clone()).map_err(Fault::bug)?;
    let shape = Arc::new(Shape { columns, key: claim.key_columns(), schema, writers });
    let next_piece = move |(writer, mut batches): (Option<FileWriter>, Batches<'a>)| {
        let shape = shape.clone();
        async move {
            let Some(mut writer) = writer else { return Ok(None) };
            let group = encode_group(&shape, &mut batches).await?;
            // Room that stays unused costs nothing, while a buffer that grows leaves copies behind.
            writer.inner_mut().reserve(ROW_GROUP_BYTES);
            let (bytes, writer) = blocking(move || append(writer, group).map_err(Fault::bug)).await?;
            Ok(Some((bytes.into(), (writer, batches))))
        }
    };
    Ok(stream::try_unfold((Some(writer), batches.fuse().boxed()), next_piece).boxed())
}

fn properties(compression: Option<Compression>) -> WriterProperties {
    let codec = match compression {
        Some(Compression::None) => basic::Compression::UNCOMPRESSED,
        Some(Compression::Zstd) => basic::Compression::ZSTD(ZstdLevel::default()),
        _ => basic::Compression::SNAPPY,
    };
    // Statistics for each page would stay in memory until the footer, and so grow with the table.
    (WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true))
    .set_compression(codec)
    .set_dictionary_page_size_limit(DICTIONARY_BYTES_MAX)
    .build()
}

/// `None` when no batch is left.
async fn encode_group(shape: &Arc<Shape>, batches: &mut Batches<'_>) -> Result<Option<RowGroup>> {
    let Some(first) = batches.try_next().await? else { return Ok(None) };
    // The group's number matters only to encryption.
    let writers = shape.writers.create_column_writers(0).map_err(Fault::bug)?;
    let group = Arc::new(writers.into_iter().map(Mutex::new).collect());
    let (mut next, mut bytes) = (Some(first), 0);
    while let Some(rows) = next {
        bytes += bytes_in(&rows);
        let fetch = async { if bytes < ROW_GROUP_BYTES { batches.try_next().await } else { Ok(None) } };
        (_, next) = try_join(encode_batch(shape, &group, rows), fetch).await?;
    }
    Arc::into_inner(group).map(Some).ok_or_else(|| Fault::bug("a row group is still being encoded"))
}

/// Each thread takes the next column that no other has.
async fn encode_batch(shape: &Arc<Shape>, group: &Arc<RowGroup>, rows: RecordBatch) -> Result<()> {
    let taken = Arc::new(AtomicUsize::new(0));
    let encoder = |_| {
        let (shape, group, rows, taken) = (shape.clone(), group.clone(), rows.clone(), taken.clone());
        blocking(move || {
            loop {
                let at = taken.fetch_add(1, Ordering::Relaxed);
                let Some(writer) = group.get(at) else { return Ok(()) };
                shape.encode_column(at, &mut locked(writer), &rows)?;
            }
        })
    };
    try_join_all((0..*ENCODERS).map(encoder)).await.map(drop)
}

impl Shape {
    fn encode_column(&self, at: usize, writer: &mut ArrowColumnWriter, rows: &RecordBatch) -> Result<()> {
        let array = match parquet_types::convert(&self.columns[at].kind, rows.column(at))? {
            Ok(array) => array,
            Err(misfit) => return Err(bad_row(&self.reject(rows, at, misfit)?, &self.key)),
        };
        let leaves = compute_leaves(self.schema.field(at), &array).map_err(Fault::bug)?;
        leaves.iter().try_for_each(|leaf| writer.write(leaf)).map_err(Fault::bug)
    }

    fn reject(&self, rows: &RecordBatch, at: usize, Misfit { row, reason }: Misfit) -> Result<Reject> {
        let cells: Vec<String> = views(rows)?.iter().map(|view| text::excerpt(view.get(row))).collect();
        let column = Some(self.columns[at].name.clone());
        Ok(Reject { key: key_text(rows, &self.key, row)?, column, reason, row: cells.join(", ") })
    }
}

/// Adds a row group, or with none the footer. Returns the new bytes, and the writer unless it has ended.
fn append(
    mut writer: FileWriter,
    group: Option<RowGroup>,
) -> Result<(Vec<u8>, Option<FileWriter>), ParquetError> {
    let Some(columns) = group else { return Ok((writer.into_inner()?, None)) };
    let mut row_group = writer.next_row_group()?;
    for column in columns {
        column
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .close()?
            .append_to_row_group(&mut row_group)?;
    }
    row_group.close()?;
    Ok((std::mem::take(writer.inner_mut()), Some(writer)))
}
