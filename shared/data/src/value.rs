use arrow::array::{self as arrays, Array, AsArray};
use arrow::datatypes::{DataType, TimeUnit};
use arrow::record_batch::RecordBatch;

use crate::{Fault, Result};

/// One cell, borrowed. Dates count days and the other times microseconds, from 1970.
/// See [`super::calendar`] for the infinities and MySQL's zero date.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float32(f32),
    Float64(f64),
    /// Also decimals, JSON and arrays.
    Text(&'a str),
    Bytes(&'a [u8]),
    Uuid([u8; 16]),
    Date(i32),
    Time(i64),
    Timestamp(i64),
    TimestampTz(i64),
    Duration(i64),
}

/// A column downcast once, so that reading a cell costs one match.
#[derive(Clone, Copy)]
pub enum ColumnView<'a> {
    Bool(&'a arrays::BooleanArray),
    Int16(&'a arrays::Int16Array),
    Int32(&'a arrays::Int32Array),
    Int64(&'a arrays::Int64Array),
    UInt64(&'a arrays::UInt64Array),
    Float32(&'a arrays::Float32Array),
    Float64(&'a arrays::Float64Array),
    Text(&'a arrays::StringArray),
    Bytes(&'a arrays::BinaryArray),
    Uuid(&'a arrays::FixedSizeBinaryArray),
    Date(&'a arrays::Date32Array),
    Time(&'a arrays::Time64MicrosecondArray),
    Timestamp(&'a arrays::TimestampMicrosecondArray),
    TimestampTz(&'a arrays::TimestampMicrosecondArray),
    Duration(&'a arrays::DurationMicrosecondArray),
}

impl<'a> ColumnView<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        Ok(match array.data_type() {
            DataType::Boolean => Self::Bool(array.as_boolean()),
            DataType::Int16 => Self::Int16(array.as_primitive()),
            DataType::Int32 => Self::Int32(array.as_primitive()),
            DataType::Int64 => Self::Int64(array.as_primitive()),
            DataType::UInt64 => Self::UInt64(array.as_primitive()),
            DataType::Float32 => Self::Float32(array.as_primitive()),
            DataType::Float64 => Self::Float64(array.as_primitive()),
            DataType::Utf8 => Self::Text(array.as_string()),
            DataType::Binary => Self::Bytes(array.as_binary()),
            DataType::FixedSizeBinary(16) => Self::Uuid(array.as_fixed_size_binary()),
            DataType::Date32 => Self::Date(array.as_primitive()),
            DataType::Time64(TimeUnit::Microsecond) => Self::Time(array.as_primitive()),
            DataType::Timestamp(TimeUnit::Microsecond, None) => Self::Timestamp(array.as_primitive()),
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => Self::TimestampTz(array.as_primitive()),
            DataType::Duration(TimeUnit::Microsecond) => Self::Duration(array.as_primitive()),
            other => return Err(Fault::bug(format!("a batch holds the Arrow type {other}"))),
        })
    }

    pub fn named(batch: &'a RecordBatch, name: &str) -> Result<Self> {
        Self::new(batch.column(batch.schema_ref().index_of(name)?))
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'a> {
        macro_rules! cell {
            ($array:ident, $wrap:expr) => {
                if $array.is_null(row) { Value::Null } else { $wrap($array.value(row)) }
            };
        }
        match *self {
            Self::Bool(array) => cell!(array, Value::Bool),
            Self::Int16(array) => cell!(array, |n: i16| Value::Int(n.into())),
            Self::Int32(array) => cell!(array, |n: i32| Value::Int(n.into())),
            Self::Int64(array) => cell!(array, Value::Int),
            Self::UInt64(array) => cell!(array, Value::UInt),
            Self::Float32(array) => cell!(array, Value::Float32),
            Self::Float64(array) => cell!(array, Value::Float64),
            Self::Text(array) => cell!(array, Value::Text),
            Self::Bytes(array) => cell!(array, Value::Bytes),
            Self::Uuid(array) => {
                cell!(array, |bytes: &[u8]| bytes.try_into().map_or(Value::Null, Value::Uuid))
            }
            Self::Date(array) => cell!(array, Value::Date),
            Self::Time(array) => cell!(array, Value::Time),
            Self::Timestamp(array) => cell!(array, Value::Timestamp),
            Self::TimestampTz(array) => cell!(array, Value::TimestampTz),
            Self::Duration(array) => cell!(array, Value::Duration),
        }
    }
}

pub fn views(batch: &RecordBatch) -> Result<Vec<ColumnView<'_>>> {
    batch.columns().iter().map(|array| ColumnView::new(array)).collect()
}
