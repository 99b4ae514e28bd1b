//! A stack that copies `orders` between two PostgreSQL databases.

use serde_json::Value;
use strandline_testkit::{Database, Session, wait_until};

use crate::aws::stack::Stack;

pub const UPSERT: &str = "objects: {orders: {cursor: updated_at, lookback: 0}}";

pub struct Orders {
    pub stack: Stack,
    pub source: Database,
    pub target: Database,
    pub connections: [String; 2],
}

impl Orders {
    /// Row `n` was last changed `n` hours into 2025.
    pub fn deploy(rows: u32, parameters: &[&str]) -> Self {
        let (source, target) = (Database::postgres(), Database::postgres());
        source.execute(&format!(
            "CREATE TABLE orders (id int PRIMARY KEY, note text, total numeric(12, 2), updated_at timestamptz);
             INSERT INTO orders SELECT n, md5(n::text) || 'ü', n / 4.0, '2025-01-01Z'::timestamptz + n * interval '1h'
             FROM generate_series(1, {rows}) n; ANALYZE orders"
        ));
        let stack = Stack::deploy(parameters);
        let connections = [&source, &target].map(|database| stack.secret(database.url()));
        Self { stack, source, target, connections }
    }

    #[track_caller]
    pub fn apply(&self, task_keys: &str) -> Value {
        self.stack.apply(&self.connections[0], &self.connections[1], task_keys)
    }

    pub fn change(&self, rows: &str) {
        self.source.execute(&format!("UPDATE orders SET total = total + 1, updated_at = now() WHERE {rows}"));
    }

    /// Changes a loaded row, and holds up any merge of it until the session is dropped.
    pub fn change_and_hold(&self) -> Session {
        self.change("id = 1");
        let holder = self.target.session();
        holder.execute("BEGIN; SELECT FROM orders WHERE id = 1 FOR UPDATE");
        holder
    }

    pub fn wait_for_held_merge(&self) {
        let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        wait_until("a merge that waits", || self.target.count(waiting) > 0);
    }

    pub fn is_copied(&self) -> bool {
        let all = "SELECT id, note, total, updated_at FROM orders ORDER BY id";
        self.target.try_rows(all) == Ok(self.source.rows(all))
    }

    #[track_caller]
    pub fn assert_copied_and_tidy(&self) {
        assert!(self.is_copied(), "the target differs from the source");
        self.stack.assert_stage_is_emptied();
    }
}
