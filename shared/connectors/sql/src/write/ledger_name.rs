//! Gives `T` and `t` a record each, on a server where they are two tables.
//!
//! Format 1 began by keeping every record under the table's name in lower case. A record stays where it is.

use strandline_data::{Result, TableName};

use super::SqlTarget;
use super::ledger::Ledger;

impl SqlTarget {
    /// `None` is the default of [`Ledger::new`].
    pub(super) async fn ledger_name(&self, table: &TableName, exists: bool) -> Result<Option<String>> {
        let Some(namesakes) = self.database.namesakes(table) else { return Ok(None) };
        let names = [table.name.to_lowercase(), table.name.clone(), self.database.quote(&table.name)];
        let ledger = names.clone().map(|name| Ledger::new(&*self.database, table, Some(name)));
        let mut users = Vec::new();
        for (ledger, reply) in
            ledger.iter().zip(self.ask(ledger.each_ref().map(|ledger| ledger.select_record(None))).await?)
        {
            users.push(
                ledger
                    .record(&reply)?
                    .map(|record| record.checkpoint.and_then(|checkpoint| checkpoint.table)),
            );
        }
        if let Some(at) = users.iter().position(|user| user.clone().flatten().as_ref() == Some(&table.name)) {
            return Ok(Some(names[at].clone()));
        }
        let namesakes = self.ask([namesakes]).await?.remove(0);
        let is_unnamed_and_ours = users[0] == Some(None) && (exists || namesakes.number() == 0);
        if namesakes.text().is_none() || is_unnamed_and_ours {
            return Ok(None);
        }
        let is_taken = names[0] == table.name && users[0].is_some();
        Ok(Some(names[if is_taken { 2 } else { 1 }].clone()))
    }
}
