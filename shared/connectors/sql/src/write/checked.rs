//! Runs changes to a live table, and checks that its triggers and rules let every row through.

use strandline_model::Written;

use super::merge::{Change, Merge};
use super::transaction::Transaction;
use crate::{Hooks, SqlError, SqlResult, Step};

#[derive(Default)]
pub struct Changes {
    pub update: Option<Change>,
    /// From [`Merge::unwritable_differences`].
    pub unwritable: Vec<(String, String)>,
    pub insert: Option<Change>,
    pub delete: Option<Change>,
}

impl Changes {
    pub fn updating(merge: &Merge<'_>, from: &str, clears_marks: bool) -> Self {
        let (update, unwritable) =
            (merge.update_changed(from, clears_marks), merge.unwritable_differences(from));
        Self { update, unwritable, ..Self::default() }
    }

    pub async fn run(self, transaction: &mut Transaction<'_>, merge: &Merge<'_>) -> SqlResult<Written> {
        let hooks = merge.table.hooks;
        if let (Some(insert), [], Hooks::SkipRows) = (&self.insert, merge.key.as_slice(), hooks) {
            let rows = transaction.ask(insert.remaining.clone()).await?.number();
            insert_all(transaction, &merge.live, Step::Sql(insert.statement.clone()), rows).await?;
            return Ok(Written { inserted: rows, ..Written::default() });
        }
        let unwritable: Vec<_> =
            self.unwritable.into_iter().map(|(column, count)| (column, transaction.push(count))).collect();
        let is_checked = hooks != Hooks::None && (!merge.key.is_empty() || self.insert.is_none());
        let [update, insert, delete] = [self.update, self.insert, self.delete].map(|change| {
            let Change { statement, remaining } = change?;
            let before = is_checked.then(|| transaction.push(&remaining));
            Some((transaction.push(statement), before.map(|before| [before, transaction.push(remaining)])))
        });
        let replies = transaction.flush().await?;
        if let Some((column, _)) = unwritable.into_iter().find(|(_, at)| replies[*at].number() > 0) {
            let reason = "it differs, and the target's column is GENERATED ALWAYS, not BY DEFAULT".to_owned();
            return Err(SqlError::BadRow { column: Some(column), reason });
        }
        let count = |asked: Option<(usize, Option<[usize; 2]>)>, verb: &str| {
            let Some((statement, counts)) = asked else { return Ok(0) };
            let affected = replies[statement].affected;
            match counts.map(|counts| counts.map(|at| replies[at].number())) {
                None => Ok(affected),
                Some([due, 0]) => Ok(due),
                // A trigger may store other values than it was given, so an updated row can still differ.
                Some([due, _]) if verb == "update" && (affected >= due || hooks == Hooks::ChangeRows) => {
                    Ok(affected)
                }
                Some(_) => Err(skipped(verb)),
            }
        };
        Ok(Written {
            updated: count(update, "update")?,
            inserted: count(insert, "insert")?,
            deleted: count(delete, "delete")?,
            rejected: 0,
        })
    }
}

/// Inserts rows that have no key to be found by. The database does not count a row that a trigger sends to a
/// child table, so if its count falls short, the insert is repeated between two counts of the whole table.
pub async fn insert_all(
    transaction: &mut Transaction<'_>,
    table: &str,
    insert: Step,
    rows: u64,
) -> SqlResult<()> {
    transaction.push("SAVEPOINT counted");
    let at = transaction.push_step(insert.clone());
    if transaction.flush().await?[at].affected < rows {
        let count = format!("SELECT count(*) FROM {table}");
        transaction.push("ROLLBACK TO SAVEPOINT counted");
        let (before, _, after) =
            (transaction.push(&count), transaction.push_step(insert), transaction.push(count));
        let replies = transaction.flush().await?;
        if replies[after].number() < replies[before].number() + rows {
            return Err(skipped("insert"));
        }
    }
    transaction.push("RELEASE SAVEPOINT counted");
    Ok(())
}

fn skipped(verb: &str) -> SqlError {
    let reason = format!("a trigger, rule or policy of the target table cancelled or redirected the {verb}");
    SqlError::BadRow { column: None, reason }
}
