//! Bulk results.

use strandline_data::Result;

use super::{Cell, Pager, Stretch};
use crate::failure::damaged;

/// The page's rows, and how many there were.
pub fn page(body: &[u8], mut pager: Pager<'_>) -> Result<(Vec<Stretch>, u64)> {
    // A CSV reader takes the end of its input for the end of a row.
    let has_open_quote = memchr::memchr_iter(b'"', body).count() % 2 == 1;
    if has_open_quote || body.last().is_some_and(|last| *last != b'\n') {
        return Err(damaged("a Bulk result stops inside a row"));
    }
    let mut reader = csv::Reader::from_reader(body);
    let header = reader.headers().map_err(damaged)?.clone();
    let mut record = csv::StringRecord::new();
    if !reader.read_record(&mut record).map_err(damaged)? {
        return Ok((Vec::new(), 0));
    }
    let fields = pager.fields;
    let place = |(at, name): (usize, &String)| {
        header.iter().position(|title| title.eq_ignore_ascii_case(name)).ok_or_else(|| fields.absent(at))
    };
    let places = fields.names.iter().enumerate().map(place).collect::<Result<Vec<_>>>()?;
    let mut rows = 0;
    loop {
        pager.row(|at| Cell::Plain(&record[places[at]]))?;
        rows += 1;
        if !reader.read_record(&mut record).map_err(damaged)? {
            return Ok((pager.finish()?, rows));
        }
    }
}
