//! Gives `T` and `t` a record each, on a server where they are two tables.
//!
//! Format 1 began by keeping every record under the table's name in lower case. A record stays where it is.

use strandline_model::Result;
use strandline_model::schema::TableName;

use super::SqlTarget;
use super::books::Books;

impl SqlTarget {
    /// `None` is the default of [`Books::new`].
    pub(super) async fn ledger_name(&self, table: &TableName, exists: bool) -> Result<Option<String>> {
        let Some(namesakes) = self.database.namesakes(table) else { return Ok(None) };
        let names = [table.name.to_lowercase(), table.name.clone(), self.database.quote(&table.name)];
        let books = names.clone().map(|name| Books::new(&*self.database, table, Some(name)));
        let mut users = Vec::new();
        for (books, reply) in
            books.iter().zip(self.ask(books.each_ref().map(|books| books.select_record(None))).await?)
        {
            users.push(books.record(&reply)?.map(|record| record.memory.and_then(|memory| memory.table)));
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
