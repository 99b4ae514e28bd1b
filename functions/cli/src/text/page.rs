//! Lines and tables. Everything passes through here, so no name or value can steer the terminal.

use chrono::SecondsFormat;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::Value;
use strandline_data::Instant;

/// Stands for a value that is absent.
const NONE: &str = "-";

#[derive(Default)]
pub(super) struct Page(String);

impl Page {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.0.push_str(&harmless(text.as_ref()));
        self.0.push('\n');
    }

    /// A line for each text, such as `warning: orders: ...`.
    pub fn remarks<'a>(&mut self, label: &str, subject: &str, texts: impl IntoIterator<Item = &'a String>) {
        texts.into_iter().for_each(|text| self.line(format!("{label}: {subject}: {text}")));
    }

    /// A heading that starts with `#` is over numbers. Without rows there is no table.
    pub fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(headings.map(|heading| heading.trim_start_matches('#')));
        table.add_rows(rows.into_iter().map(|row| row.map(|cell| harmless(&cell))));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((2, 0));
            if heading.starts_with('#') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        if !table.is_empty() {
            self.0.push_str(&table.trim_fmt());
            self.0.push('\n');
        }
    }
}

impl From<Page> for String {
    fn from(page: Page) -> Self {
        page.0
    }
}

/// Spells out control characters, and those that reorder text.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

pub fn grouped(count: u64) -> String {
    HumanCount(count).to_string()
}

/// A value in the same word that `--json` has for it.
pub(super) fn word(value: impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::Null => NONE.to_owned(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

pub(super) fn moment(instant: impl Into<Option<Instant>>) -> String {
    word(instant.into().map(|instant| instant.to_rfc3339_opts(SecondsFormat::Secs, true)))
}

pub(super) fn list(names: &[String]) -> String {
    if names.is_empty() { NONE.to_owned() } else { names.join(", ") }
}
