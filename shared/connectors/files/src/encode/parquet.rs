//! A Parquet file. The columns of a row group are encoded side by side, while the next group is gathered.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::basic::{self, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use strandline_model::batch::Reject;
use strandline_model::claim::Claim;
use strandline_model::data::keys::key_text;
use strandline_model::data::{RecordBatch, text, views};
use strandline_model::endpoint::Compression;
use strandline_model::schema::Column;
use strandline_model::{Fault, Result};

use super::parquet_types::{self, Misfit};
use super::{Batches, Content, bad_row, bytes_in};
use crate::threads::{ENCODERS, blocking};

/// In memory, before encoding.
const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUPS_AT_ONCE: usize = 2;
/// A column with more distinct values than fit here gains little, so it is better to find out early.
const DICTIONARY_BYTES_MAX: usize = 256 << 10;

type FileWriter = SerializedFileWriter<Vec<u8>>;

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
    let groups = stream::try_unfold(batches.fuse().boxed(), gather)
        .map_ok(move |group| encode_group(shape.clone(), group))
        .try_buffered(ROW_GROUPS_AT_ONCE);
    let next_piece = |(writer, mut groups): (Option<FileWriter>, stream::BoxStream<'a, _>)| async move {
        let Some(writer) = writer else { return Ok(None) };
        let group = groups.next().await.transpose()?;
        let (bytes, writer) = blocking(move || append(writer, group).map_err(Fault::bug)).await?;
        Ok(Some((bytes.into(), (writer, groups))))
    };
    Ok(stream::try_unfold((Some(writer), groups.boxed()), next_piece).boxed())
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

async fn gather(mut batches: Batches<'_>) -> Result<Option<(Arc<[RecordBatch]>, Batches<'_>)>> {
    let (mut group, mut bytes) = (Vec::new(), 0);
    while bytes < ROW_GROUP_BYTES
        && let Some(rows) = batches.try_next().await?
    {
        bytes += bytes_in(&rows)?;
        group.push(rows);
    }
    Ok((!group.is_empty()).then(|| (group.into(), batches)))
}

async fn encode_group(shape: Arc<Shape>, group: Arc<[RecordBatch]>) -> Result<Vec<ArrowColumnChunk>> {
    // The group's number matters only to encryption.
    let writers = shape.writers.create_column_writers(0).map_err(Fault::bug)?;
    let encode = |(at, writer)| {
        let (shape, group) = (shape.clone(), group.clone());
        blocking(move || Ok((at, shape.encode_column(at, writer, &group)?)))
    };
    let jobs: Vec<_> = writers.into_iter().enumerate().map(encode).collect();
    let mut chunks: Vec<_> = stream::iter(jobs).buffer_unordered(*ENCODERS).try_collect().await?;
    chunks.sort_by_key(|(at, _)| *at);
    Ok(chunks.into_iter().map(|(_, chunk)| chunk).collect())
}

impl Shape {
    fn encode_column(
        &self,
        at: usize,
        mut writer: ArrowColumnWriter,
        group: &[RecordBatch],
    ) -> Result<ArrowColumnChunk> {
        for rows in group {
            let array = match parquet_types::convert(&self.columns[at].kind, rows.column(at))? {
                Ok(array) => array,
                Err(misfit) => return Err(bad_row(&self.reject(rows, at, misfit)?, &self.key)),
            };
            for leaf in compute_leaves(self.schema.field(at), &array).map_err(Fault::bug)? {
                writer.write(&leaf).map_err(Fault::bug)?;
            }
        }
        writer.close().map_err(Fault::bug)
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
    group: Option<Vec<ArrowColumnChunk>>,
) -> Result<(Vec<u8>, Option<FileWriter>), ParquetError> {
    let Some(chunks) = group else { return Ok((writer.into_inner()?, None)) };
    let mut row_group = writer.next_row_group()?;
    for chunk in chunks {
        chunk.append_to_row_group(&mut row_group)?;
    }
    row_group.close()?;
    Ok((std::mem::take(writer.inner_mut()), Some(writer)))
}
