//! How one system spells things. Nothing here does I/O. Defaults are standard SQL.

use strandline_model::Result;
use strandline_model::claim::TargetTraits;
use strandline_model::cursor::Cursor;
use strandline_model::data::Value;
use strandline_model::schema::{Column, TableName};

use crate::{Reply, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    Shared,
    Exclusive,
}

/// The tables of a full load, all in one schema.
#[derive(Debug, Clone)]
pub struct Swap {
    pub live: TableName,
    pub unpublished: TableName,
    /// Only where DDL is not transactional: that this exists is the proof that the swap was made.
    pub retired: TableName,
}

/// A `&str` table or column is quoted already, and a `stored` column is as [`Dialect::table`] gave it.
pub trait Dialect: Send + Sync + 'static {
    fn traits(&self) -> TargetTraits;

    // Names and values.

    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn qualified(&self, table: &TableName) -> String {
        let schema = table.schema.as_ref().map(|schema| self.quote(schema) + ".").unwrap_or_default();
        schema + &self.quote(&table.name)
    }

    /// The table that a source's canonical name stands for.
    fn table_name(&self, object: &str) -> TableName;

    fn string(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    /// A value of `wanted`'s kind, spelt to be compared with `stored` or written to it.
    fn literal(&self, stored: &Column, wanted: &Column, value: Value<'_>) -> String;

    // Reading.

    /// Statements that read the catalog. They succeed when the table or its schema is missing.
    fn describe(&self, table: &TableName) -> Vec<String>;

    /// Reads the replies to [`describe`](Self::describe). `None` when there is no such table.
    fn table(&self, replies: &[Reply]) -> Result<Option<Table>>;

    /// The expression from which `Database::select` reads `stored` as `wanted`.
    fn selected(&self, stored: &Column, _wanted: &Column) -> String {
        self.quote(&stored.name)
    }

    /// The same for a column of [`Table::spelt_by_zone`], with its stamps in UTC.
    fn selected_in_utc(&self, stored: &Column, wanted: &Column) -> String {
        self.selected(stored, wanted)
    }

    /// The text that a literal comes back as from `stored`, or NULL if the column would round it.
    /// `None` where text of `wanted` comes back as it is, or the column's kind says how it is spelt.
    fn read_back(&self, _stored: &Column, _wanted: &Column, _literal: &str) -> Option<String> {
        None
    }

    /// Whether only [`read_back`](Self::read_back) can tell which values the column would round.
    fn may_round(&self, _stored: &Column, _wanted: &Column) -> bool {
        false
    }

    /// Two expressions, either of which may be NULL. The first changes when the table is created again, and
    /// only then. The second changes then too, and also with other DDL.
    fn table_identity(&self, table: &TableName) -> [String; 2];

    /// `stored operator cursor`, where the operator is `>=` or `<`.
    fn compare_cursor(&self, stored: &Column, operator: &str, cursor: Cursor) -> String;

    /// Whether a row has no value in its cursor.
    fn lacks_cursor(&self, stored: &Column) -> String {
        format!("{} IS NULL", self.quote(&stored.name))
    }

    /// The expression by which a key's `column` is sorted and compared with literals, where the column's own
    /// order or spelling is not that of its values as `wanted`.
    fn sort_key(&self, _stored: &Column, _wanted: &Column, column: String) -> String {
        column
    }

    /// Compares whole keys in their order. The operator is `>` or `<=`.
    fn compare_keys(&self, columns: &[String], operator: &str, literals: &[String]) -> String {
        format!("({}) {operator} ({})", columns.join(", "), literals.join(", "))
    }

    /// Whether the key is one of `keys`, of which there are 1 to 1,000.
    fn key_in(&self, columns: &[String], keys: &[Vec<String>]) -> String {
        let keys: Vec<String> = keys.iter().map(|key| format!("({})", key.join(", "))).collect();
        format!("({}) IN ({})", columns.join(", "), keys.join(", "))
    }

    // Transactions.

    /// Starts a writing transaction in which each statement sees all that was committed before it,
    /// and whose commit outlasts a crash where a session can see to that.
    fn begin(&self) -> Vec<String>;

    /// What ends a `SELECT` that locks its rows. Empty where `begin` locks the whole database.
    fn lock_clause(&self, lock: Lock) -> &'static str;

    /// When false, DDL runs on a second connection while the first holds the fence.
    fn has_transactional_ddl(&self) -> bool {
        true
    }

    /// For that second connection: statements that take and free a lock on the table's DDL, which outlasts
    /// commits and ends with the connection.
    fn ddl_lock(&self, _table: &TableName) -> (Vec<String>, Vec<String>) {
        (Vec::new(), Vec::new())
    }

    // DDL.

    /// See `Target::stores`. Its `type_name()` is the type in DDL.
    fn stores(&self, column: &Column, in_key: bool) -> Column;

    /// The stored columns of a new table, for a system that limits a whole row or key.
    fn stores_all(&self, columns: &[Column], key: &[String]) -> Vec<Column> {
        columns.iter().map(|column| self.stores(column, key.contains(&column.name))).collect()
    }

    /// A stored column in `CREATE TABLE` and `ADD COLUMN`.
    fn definition(&self, stored: &Column) -> String {
        let not_null = if stored.nullable { "" } else { " NOT NULL" };
        format!("{} {}{not_null}", self.quote(&stored.name), stored.type_name())
    }

    /// What follows the closing bracket of `CREATE TABLE`, with its leading space.
    fn table_options(&self) -> &'static str {
        ""
    }

    /// Runs before bookkeeping tables are created: makes the schema if it is missing, and makes other
    /// workers wait where `CREATE TABLE IF NOT EXISTS` is not safe beside them.
    fn prepare_schema(&self, schema: Option<&str>) -> Vec<String>;

    /// A query whose last cell is the table's DDL, where [`alter_column`](Self::alter_column) needs that.
    fn show_definition(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// Turns the column `from` into `to`, which differs in its type or in allowing NULL.
    fn alter_column(
        &self,
        name: &TableName,
        table: &Table,
        from: &Column,
        to: &Column,
    ) -> Result<Vec<String>>;

    /// Whether an unpublished table gets its key after its rows, by `ALTER TABLE ... ADD PRIMARY KEY`.
    fn builds_key_last(&self) -> bool {
        false
    }

    /// A query that gives a row if a swap would lose something that hangs on the live table, or harm
    /// a reader. Both tables exist, and their columns and keys are compared elsewhere.
    fn swap_obstacles(&self, swap: &Swap) -> String;

    /// A query for the foreign keys within a schema, with one row for each column, in order: the child table,
    /// the key's name, the parent table, the child's column, the parent's, and 1 if deletes cascade.
    fn foreign_keys(&self, _schema: Option<&str>) -> Option<String> {
        None
    }

    /// Where only the server knows whether `T` and `t` are two tables: a query for the number of other
    /// tables whose name differs from this one in letter case alone, or NULL if there can be none.
    fn namesakes(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// A query that gives a row if a foreign key may point at the table, where `describe` cannot tell cheaply.
    fn references(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// A query for `Target::dependents`, one in each row. `None` where nothing can be in the way.
    fn dependents(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// Keeps others from hanging anything on the table until the transaction ends.
    fn lock_table(&self, _table: &str) -> Vec<String> {
        Vec::new()
    }

    /// Puts the unpublished table in the live one's place, if there is one. Where DDL is not
    /// transactional, the same atomic step must bring `retired` into being; it is dropped later.
    fn swap(&self, swap: &Swap, live_exists: bool) -> Vec<String>;

    // Writing.

    /// Makes an empty temporary table with these columns of `like`, in place of any of the same name,
    /// without ending the transaction.
    fn create_stage(&self, stage: &str, like: &str, stored: &[Column]) -> Vec<String>;

    fn drop_stage(&self, stage: &str) -> String {
        format!("DROP TABLE {stage}")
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
