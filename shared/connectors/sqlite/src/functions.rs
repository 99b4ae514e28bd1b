//! SQL functions of our connections, through which SQLite reads a value as we do.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value as Owned, ValueRef};
use rusqlite::{Connection, Error, Result};
use strandline_data::{Column, text};

use crate::decode::Decoder;
use crate::{loose, stamps, types};

/// `(value)`: microseconds from 1970, or NULL for what is no moment.
pub const MOMENT: &str = "strandline_moment";
/// `(value)`: the greatest integer that is not above it, or NULL for what is no number.
pub const FLOOR: &str = "strandline_floor";
/// `(value, declared type, unit of its column)`: the one spelling of the value as that type, or NULL if it is not of it.
pub const SPELLING: &str = "strandline_spelling";
/// `(text)`: the value that [`loose`] spells so, for what a literal cannot say exactly.
pub const VALUE: &str = "strandline_value";

pub fn register(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function(MOMENT, 1, flags, |call| {
        Ok(stamps::moment(call.get_raw(0)).map(|moment| moment.micros))
    })?;
    connection.create_scalar_function(FLOOR, 1, flags, |call| Ok(floor(call.get_raw(0))))?;
    connection.create_scalar_function(SPELLING, 3, flags, |call| spelling(call))?;
    connection.create_scalar_function(VALUE, 1, flags, |call| {
        Ok(Owned::try_from(loose::read(&call.get::<String>(0)?, &mut Vec::new()))?)
    })
}

pub fn floor(value: ValueRef<'_>) -> Option<i64> {
    let real = match value {
        ValueRef::Integer(n) => return Some(n),
        ValueRef::Real(real) => real,
        _ if let Ok(n) = value.as_str().ok()?.parse() => return Some(n),
        _ => value.as_str().ok()?.parse().ok()?,
    };
    real.is_finite().then_some(real.floor() as i64)
}

fn spelling(call: &Context<'_>) -> Result<Option<String>> {
    let typed = |declared: ValueRef<'_>| Ok::<Column, Error>(types::typed("", declared.as_str()?, true));
    let column = call.get_or_create_aux(1, typed)?;
    let unit = call.get::<Option<u8>>(2)?;
    Ok(Decoder::new(&column, &column, true, move || unit)
        .decode(call.get_raw(0))
        .ok()
        .and_then(text::to_string))
}
