//! What a statement answers.

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// Rows that an `INSERT`, `UPDATE` or `DELETE` wrote, its triggers aside.
    pub affected: u64,
    /// Every cell as text.
    pub rows: Vec<Vec<Option<String>>>,
}

impl Reply {
    /// The first cell, unless it is NULL or there is none.
    pub fn text(&self) -> Option<&str> {
        self.rows.first()?.first()?.as_deref()
    }

    pub fn number(&self) -> u64 {
        self.text().and_then(|text| text.parse().ok()).unwrap_or(0)
    }
}
