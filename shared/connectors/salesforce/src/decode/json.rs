//! REST pages. Values stay slices of the reply until they go into a batch, so no number passes through a float.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use strandline_data::Result;

use super::{Cell, Pager, Stretch};
use crate::failure::damaged;

pub struct Decoded {
    pub stretches: Vec<Stretch>,
    /// The path of the next page, unless this is the last.
    pub next: Option<String>,
}

pub fn page(body: &[u8], mut pager: Pager<'_>) -> Result<Decoded> {
    let fields = pager.fields;
    let mut table = Table { names: &fields.names, cells: Vec::new() };
    let mut json = serde_json::Deserializer::from_str(std::str::from_utf8(body).map_err(damaged)?);
    let next = json.deserialize_map(Envelope(&mut table)).map_err(damaged)?;
    for row in table.cells.chunks(fields.names.len()) {
        if let Some(at) = row.iter().position(|raw| raw.is_empty()) {
            return Err(fields.absent(at));
        }
        pager.row(|at| cell(row[at]))?;
    }
    Ok(Decoded { stretches: pager.finish()?, next })
}

#[inline]
fn cell(raw: &str) -> Cell<'_> {
    match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if inside.contains('\\') => Cell::Escaped(inside),
        Some(inside) => Cell::Plain(inside),
        None if raw == "null" => Cell::Plain(""),
        None => Cell::Plain(raw),
    }
}

/// The parser's own way to do this allocates for each string. `None` for half of a surrogate pair.
pub(super) fn unescape<'a>(mut rest: &str, out: &'a mut String) -> Option<&'a str> {
    out.clear();
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let (letter, after) = after.split_at_checked(1)?;
        rest = after;
        out.push(match letter {
            "b" => '\u{8}',
            "f" => '\u{c}',
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "u" => code_point(&mut rest)?,
            itself => itself.chars().next()?,
        });
    }
    out.push_str(rest);
    Some(out)
}

fn code_point(rest: &mut &str) -> Option<char> {
    let mut unit = |prefix| {
        let (digits, after) = rest.strip_prefix(prefix)?.split_at_checked(4)?;
        *rest = after;
        u16::from_str_radix(digits, 16).ok()
    };
    let first = unit("")?;
    char::from_u32(first.into()).or_else(|| char::decode_utf16([first, unit("\\u")?]).next()?.ok())
}

/// Each record's values as JSON text, in the order of `names`. An absent one is empty.
struct Table<'n, 'de> {
    names: &'n [String],
    cells: Vec<&'de str>,
}

struct Envelope<'t, 'n, 'de>(&'t mut Table<'n, 'de>);
struct Records<'t, 'n, 'de>(&'t mut Table<'n, 'de>);
struct Record<'t, 'n, 'de>(&'t mut Table<'n, 'de>);

impl<'de> Visitor<'de> for Envelope<'_, '_, 'de> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a page of records")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut done, mut next, mut records) = (false, None, None);
        while let Some(key) = map.next_key()? {
            match key {
                "done" => done = map.next_value()?,
                "nextRecordsUrl" => next = map.next_value()?,
                "records" => records = Some(map.next_value_seed(Records(self.0))?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        records.ok_or_else(|| Error::missing_field("records"))?;
        if done { Ok(None) } else { next.map(Some).ok_or_else(|| Error::missing_field("nextRecordsUrl")) }
    }
}

impl<'de> DeserializeSeed<'de> for Records<'_, '_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Records<'_, '_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        while records.next_element_seed(Record(self.0))?.is_some() {}
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Record<'_, '_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Record<'_, '_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Table { names, cells } = self.0;
        let start = cells.len();
        cells.resize(start + names.len(), "");
        // Fields usually come in the order in which they were selected.
        let mut expected = 0;
        while let Some((key, value)) = map.next_entry::<&str, &RawValue>()? {
            let at = match names.get(expected) {
                Some(name) if name == key => Some(expected),
                _ => names.iter().position(|name| name.eq_ignore_ascii_case(key)),
            };
            if let Some(at) = at {
                cells[start + at] = value.get();
                expected = at + 1;
            }
        }
        Ok(())
    }
}
