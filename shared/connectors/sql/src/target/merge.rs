//! The statements that change a live table, `t`, from the rows of another, `s`.

use strandline_model::Result;
use strandline_model::claim::{Claim, DELETED_AT};
use strandline_model::data::Value;
use strandline_model::schema::{Column, Kind};

use super::ddl::names;
use crate::{Database, Fill, Table};

pub struct Merge<'a> {
    database: &'a dyn Database,
    live: String,
    /// The live table's columns that `s` brings and that may be written.
    columns: Vec<Column>,
    /// Those of them that an update may set.
    values: Vec<Column>,
    key: Vec<Column>,
}

impl<'a> Merge<'a> {
    /// `columns` and `key` are the live table's own.
    pub fn new(
        database: &'a dyn Database,
        claim: &Claim,
        table: &Table,
        columns: &[Column],
        key: Vec<Column>,
    ) -> Self {
        let columns: Vec<Column> =
            columns.iter().filter(|column| table.fill(column) != Some(Fill::Generated)).cloned().collect();
        let values = columns
            .iter()
            .filter(|column| table.fill(column).is_none() && !key.contains(column))
            .cloned()
            .collect();
        Self { database, live: database.qualified(&claim.table), columns, values, key }
    }

    fn sides(&self, column: &Column) -> (String, String) {
        let name = self.database.quote(&column.name);
        (format!("t.{name}"), format!("s.{name}"))
    }

    fn same_key(&self) -> String {
        let same = |column: &Column| {
            let (live, new) = self.sides(column);
            self.database.same_key(column, &live, &new)
        };
        self.key.iter().map(same).collect::<Vec<_>>().join(" AND ")
    }

    fn differences(&self, columns: &[Column]) -> Vec<String> {
        let differs = |column: &Column| {
            let (live, new) = self.sides(column);
            self.database.differs(column, &live, &new)
        };
        columns.iter().map(differs).collect()
    }

    /// `None` where the rows are nothing but their keys.
    pub fn update_changed(&self, from: &str, clears_marks: bool) -> Option<String> {
        let set = |column: &Column| (self.database.quote(&column.name), self.sides(column).1);
        let (mut sets, mut differences): (Vec<_>, _) =
            (self.values.iter().map(set).collect(), self.differences(&self.values));
        if clears_marks {
            let mark = self.database.quote(DELETED_AT);
            differences.push(format!("t.{mark} IS NOT NULL"));
            sets.push((mark, "NULL".to_owned()));
        }
        let condition = format!("{} AND ({})", self.same_key(), differences.join(" OR "));
        (!sets.is_empty()).then(|| self.database.update_from(&self.live, from, &sets, &condition))
    }

    /// Without a key, every row is absent.
    pub fn insert_absent(&self, from: &str) -> String {
        let columns = names(self.database, self.columns.iter().map(|column| &column.name));
        let mut select = format!("SELECT {columns} FROM {from} AS s");
        if !self.key.is_empty() {
            select +=
                &format!(" WHERE NOT EXISTS (SELECT 1 FROM {} AS t WHERE {})", self.live, self.same_key());
        }
        self.database.insert_select(&self.live, &columns, &select)
    }

    pub fn delete_matched(&self, from: &str) -> String {
        let key: Vec<String> = self.key.iter().map(|column| self.database.quote(&column.name)).collect();
        self.database.delete_matched(&self.live, from, &key, &self.same_key())
    }

    pub fn mark_deleted(&self, from: &str, claim: &Claim, table: &Table) -> Result<String> {
        let wanted = [Column::new(DELETED_AT, Kind::TIMESTAMP_TZ)];
        let stored = table.stored(&claim.table, &wanted, self.database.traits().names_ignore_case)?;
        let now =
            self.database.literal(&stored[0], &wanted[0], Value::TimestampTz(claim.now.timestamp_micros()));
        let mark = self.database.quote(DELETED_AT);
        let condition = format!("{} AND t.{mark} IS NULL", self.same_key());
        Ok(self.database.update_from(&self.live, from, &[(mark, now)], &condition))
    }

    /// Deletes the rows whose key `s` lacks, and with `changed_too` those that it has otherwise.
    pub fn delete_stale(&self, from: &str, changed_too: bool) -> String {
        if self.key.is_empty() {
            return format!("DELETE FROM {}", self.live);
        }
        let mut kept = self.same_key();
        if changed_too {
            kept += &format!(" AND NOT ({})", self.differences(&self.columns).join(" OR "));
        }
        self.database.delete_unmatched(&self.live, from, &kept)
    }
}
