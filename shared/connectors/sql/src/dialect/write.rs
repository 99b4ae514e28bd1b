//! How one system spells transactions, and the statements that change rows.

use strandline_data::Column;

use super::Dialect;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    Shared,
    Exclusive,
}

pub trait WriteDialect: Dialect {
    /// Starts a writing transaction in which each statement sees all that was committed before it,
    /// and whose commit outlasts a crash where a session can see to that.
    fn begin(&self) -> Vec<String>;

    /// What ends a `SELECT` that locks its rows. Empty where `begin` locks the whole database.
    fn lock_clause(&self, lock: Lock) -> &'static str;

    /// Makes an empty temporary table with these columns of `like`, in place of any of the same name,
    /// without ending the transaction.
    fn create_scratch(&self, scratch: &str, like: &str, stored: &[Column]) -> Vec<String>;

    fn drop_scratch(&self, scratch: &str) -> String {
        format!("DROP TABLE {scratch}")
    }

    /// Says that the statements that follow join few rows to a large table by its index, or no longer do.
    fn prefer_index_joins(&self, _prefer: bool) -> Vec<String> {
        Vec::new()
    }

    /// Inserts one row unless its primary key is there, waiting for a transaction that has just inserted it.
    fn insert_if_absent(&self, table: &str, columns: &str, values: &str) -> String {
        format!("INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT DO NOTHING")
    }

    fn insert_select(&self, table: &str, columns: &str, select: &str) -> String {
        format!("INSERT INTO {table} ({columns}) {select}")
    }

    /// Makes an `INSERT` or `UPDATE` fail at a broken constraint. See [`Table::has_conflict_clauses`].
    fn overriding_conflict_clauses(&self, statement: String) -> String {
        statement
    }

    /// Sets columns of `table`, called `t`, where a row of `from`, called `s`, meets the condition.
    fn update_from(&self, table: &str, from: &str, sets: &[(String, String)], condition: &str) -> String {
        let sets: Vec<String> = sets.iter().map(|(column, value)| format!("{column} = {value}")).collect();
        format!("UPDATE {table} AS t SET {} FROM {from} AS s WHERE {condition}", sets.join(", "))
    }

    /// Deletes the rows of `table`, called `t`, for which a row of `from`, called `s`, meets the condition.
    fn delete_matched(&self, table: &str, from: &str, _key: &[String], condition: &str) -> String {
        format!("DELETE FROM {table} AS t WHERE EXISTS (SELECT 1 FROM {from} AS s WHERE {condition})")
    }

    /// Deletes those for which none does.
    fn delete_unmatched(&self, table: &str, from: &str, condition: &str) -> String {
        format!("DELETE FROM {table} AS t WHERE NOT EXISTS (SELECT 1 FROM {from} AS s WHERE {condition})")
    }

    /// Whether two values of a key column are the same key. It should be able to use the index.
    fn same_key(&self, _stored: &Column, left: &str, right: &str) -> String {
        format!("{left} = {right}")
    }

    /// True, and never NULL, when two values differ in any way: NULL, case, spaces or scale.
    fn differs(&self, stored: &Column, left: &str, right: &str) -> String;
}
