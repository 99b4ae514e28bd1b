//! The foreign keys between a target's tables, and the order that they impose on writes.

use strandline_data::{Result, TableName};

use super::transaction::Transaction;
use crate::{Database, SqlResult, query};

#[derive(Debug, Clone)]
pub struct ForeignKey {
    pub child: String,
    pub parent: String,
    pub cascades: bool,
    /// The child's and the parent's.
    columns: Vec<(String, String)>,
}

impl ForeignKey {
    pub async fn all(database: &dyn Database, schema: Option<&str>) -> Result<Vec<Self>> {
        let Some(select) = database.foreign_keys(schema) else { return Ok(Vec::new()) };
        let rows: Vec<Vec<String>> = query(database, vec![select])
            .await?
            .remove(0)
            .rows
            .into_iter()
            .map(|row| row.into_iter().flatten().collect())
            .collect();
        let key = |parts: &[Vec<String>]| Self {
            child: parts[0][0].clone(),
            parent: parts[0][2].clone(),
            cascades: parts[0][5] == "1",
            columns: parts.iter().map(|part| (part[3].clone(), part[4].clone())).collect(),
        };
        Ok(rows.chunk_by(|one, next| one[..2] == next[..2]).map(key).collect())
    }
}

/// Whether a row points, through one of `keys`, at a row of `table` that meets the condition, as `t`.
pub async fn any_referenced(
    transaction: &mut Transaction<'_>,
    table: &TableName,
    keys: &[ForeignKey],
    condition: &str,
) -> SqlResult<bool> {
    if keys.is_empty() {
        return Ok(false);
    }
    let database = transaction.database;
    let select = |key: &ForeignKey| {
        let pair = |(child, parent): &(String, String)| {
            format!("c.{} = t.{}", database.quote(child), database.quote(parent))
        };
        format!(
            "SELECT 1 FROM {} AS t WHERE {condition} AND EXISTS (SELECT 1 FROM {} AS c WHERE {}) LIMIT 1",
            database.qualified(table),
            database.qualified(&TableName { name: key.child.clone(), ..table.clone() }),
            key.columns.iter().map(pair).collect::<Vec<_>>().join(" AND "),
        )
    };
    let asked = transaction.push_all(keys.iter().map(select).collect());
    Ok(transaction.flush().await?[asked].iter().any(|reply| !reply.rows.is_empty()))
}

/// The positions of `tables`, each parent before its children. Tables in a cycle keep their order.
pub fn parents_first(tables: &[&str], keys: &[ForeignKey]) -> Vec<usize> {
    let (mut waiting, mut order): (Vec<usize>, _) = ((0..tables.len()).collect(), Vec::new());
    while !waiting.is_empty() {
        let is_waiting = |table: &str| waiting.iter().any(|at| tables[*at] == table);
        let is_ready = |at: &usize| {
            !keys
                .iter()
                .any(|key| key.child == tables[*at] && key.parent != key.child && is_waiting(&key.parent))
        };
        order.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)));
    }
    order
}
