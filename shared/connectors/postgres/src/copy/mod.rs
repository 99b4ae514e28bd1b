//! `COPY`, out of the server into batches and back in.

mod decode;
mod encode;
mod numeric;
mod read;

pub use encode::{Encoder, spell};
pub use read::select;

/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = &[0xff, 0xff];
const JSONB_VERSION: u8 = 1;

/// PostgreSQL counts from 2000-01-01. Its infinities are the same extremes as ours.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * strandline_data::calendar::MICROS_PER_DAY;

#[inline]
fn shift_date(days: i32, by: i32) -> Option<i32> {
    let is_finite = |days: &i32| !matches!(*days, i32::MIN | i32::MAX);
    if is_finite(&days) { days.checked_add(by).filter(is_finite) } else { Some(days) }
}

#[inline]
fn shift_stamp(micros: i64, by: i64) -> Option<i64> {
    let is_finite = |micros: &i64| !matches!(*micros, i64::MIN | i64::MAX);
    if is_finite(&micros) { micros.checked_add(by).filter(is_finite) } else { Some(micros) }
}
