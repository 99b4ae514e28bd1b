//! Questions that write nothing.

use strandline_model::query::Listed;
use strandline_model::schema::TableName;
use strandline_model::{Fault, Result};

use crate::{Database, Reply, SqlError, SqlResult, Step, Table};

const NEAR_MATCHES_MAX: usize = 3;
const LIKENESS_MIN: f64 = 0.8;

/// Runs statements that only read, outside any transaction.
pub async fn query(database: &(impl Database + ?Sized), statements: Vec<String>) -> SqlResult<Vec<Reply>> {
    let mut session = database.reader().await?;
    let replies = session.run(statements.into_iter().map(Step::Sql).collect()).await;
    if !matches!(replies, Err(SqlError::Other(_))) {
        session.recycle();
    }
    replies
}

pub async fn describe(database: &(impl Database + ?Sized), table: &TableName) -> Result<Option<Table>> {
    database.table(&query(database, database.describe(table)).await?)
}

/// The fault for an object that the source does not have, naming those that are spelt like it.
pub fn no_such_object(object: &str, listed: &[Listed]) -> Fault {
    let likeness = |name: &str| strsim::jaro(&object.to_lowercase(), &name.to_lowercase());
    let mut near: Vec<(f64, &str)> = listed
        .iter()
        .map(|entry| (likeness(&entry.name).max(likeness(&entry.bare_name)), entry.name.as_str()))
        .filter(|(likeness, _)| *likeness >= LIKENESS_MIN)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let names: Vec<String> =
        near.iter().take(NEAR_MATCHES_MAX).map(|(_, name)| format!("`{name}`")).collect();
    let remedy = if names.is_empty() {
        "`strandline discover` lists the tables that this user can see".to_owned()
    } else {
        format!("did you mean {}?", names.join(" or "))
    };
    Fault::permanent(format!("the source has no table `{object}`"), remedy)
}
