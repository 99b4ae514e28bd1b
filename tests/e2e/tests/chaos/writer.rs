//! The application that changes the source table `t`. Its cursor `seq` never falls.

use std::thread;
use std::time::Duration;

use rand::random_range;
use strandline_testkit::{Database, Dbms, Session};

pub struct Writer {
    session: Session,
    is_keyed: bool,
    last_id: u32,
    seq: u32,
}

impl Writer {
    pub fn new(source: &Database, is_keyed: bool) -> Self {
        if source.kind() == Dbms::Sqlite {
            source.execute("PRAGMA journal_mode = wal");
        }
        let key = if is_keyed { "PRIMARY KEY" } else { "" };
        source.execute(&format!("CREATE TABLE t (id bigint {key}, seq bigint NOT NULL, note varchar(40))"));
        Self { session: source.session(), is_keyed, last_id: 0, seq: 0 }
    }

    /// Enough changes for several batches.
    pub fn burst(&mut self) {
        self.insert(150);
        if self.is_keyed {
            self.update(&format!("id % 3 = {}", random_range(0..3)));
            self.session.execute(&format!("DELETE FROM t WHERE id % 7 = {}", random_range(0..7)));
        }
    }

    /// Keeps writing for as long as `work` takes.
    pub fn during<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                self.change();
                thread::sleep(Duration::from_millis(15));
            }
            worker.join().unwrap()
        })
    }

    fn change(&mut self) {
        let (id, seq) = (random_range(1..=self.last_id), self.seq);
        match (random_range(0..3), self.is_keyed) {
            (0, _) => self.insert(2),
            (1, true) => self.update(&format!("id = {id}")),
            (_, true) => self.session.execute(&format!("DELETE FROM t WHERE id = {id}")),
            // One more identical row at the watermark.
            (_, false) => self.session.execute(&format!("INSERT INTO t VALUES (0, {seq}, NULL)")),
        }
    }

    fn insert(&mut self, rows: u32) {
        (self.seq, self.last_id) = (self.seq + 1, self.last_id + rows);
        let row =
            |n| format!("({}, {}, 'new')", if self.is_keyed { self.last_id - n } else { n % 40 }, self.seq);
        self.session
            .execute(&format!("INSERT INTO t VALUES {}", (0..rows).map(row).collect::<Vec<_>>().join(", ")));
    }

    fn update(&mut self, condition: &str) {
        self.seq += 1;
        self.session
            .execute(&format!("UPDATE t SET seq = {0}, note = 'changed in {0}' WHERE {condition}", self.seq));
    }
}
