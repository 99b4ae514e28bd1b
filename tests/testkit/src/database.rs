//! An empty database that lasts as long as its value.

use std::ops::Deref;

use tempfile::TempDir;
use url::Url;

use crate::environment::{exported, unique_name};
use crate::session::Session;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    Mariadb,
    Sqlite,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Postgres, Self::Mariadb, Self::Sqlite];
}

/// It has the methods of its own [`Session`]. Its user may do anything on the server.
pub struct Database {
    kind: Kind,
    name: String,
    url: String,
    session: Session,
    // After `session`, so that its locks are gone before the database is dropped.
    _home: Home,
}

enum Home {
    Server { url: String, drop_sql: String },
    Folder { _kept: TempDir },
}

impl Database {
    pub fn postgres() -> Self {
        Self::new(Kind::Postgres)
    }

    pub fn mariadb() -> Self {
        Self::new(Kind::Mariadb)
    }

    pub fn sqlite() -> Self {
        Self::new(Kind::Sqlite)
    }

    pub fn new(kind: Kind) -> Self {
        let name = unique_name("t");
        let (url, home) = match kind {
            Kind::Postgres => {
                on_server("STRANDLINE_TEST_POSTGRES", &name, format!("DROP DATABASE {name} WITH (FORCE)"))
            }
            Kind::Mariadb => {
                let drop_sql =
                    format!("SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1; DROP DATABASE {name}");
                on_server("STRANDLINE_TEST_MARIADB", &name, drop_sql)
            }
            Kind::Sqlite => {
                let folder = TempDir::new().expect("a temporary folder");
                (format!("sqlite:{}/{name}.db", folder.path().display()), Home::Folder { _kept: folder })
            }
        };
        Self { kind, name, session: Session::open(&url), url, _home: home }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// As a user would write it in the config, with the password and without options.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Another connection, such as for a transaction that stays open.
    pub fn session(&self) -> Session {
        Session::open(&self.url)
    }

    /// The tables of every schema, Strandline's own included, in order of name.
    pub fn tables(&self) -> Vec<String> {
        let listed = "SELECT table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND";
        let mut names = self.lines(&match self.kind {
            Kind::Postgres => format!("{listed} table_schema NOT IN ('pg_catalog', 'information_schema')"),
            Kind::Mariadb => format!("{listed} table_schema = database()"),
            Kind::Sqlite => {
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'".into()
            }
        });
        names.sort();
        names
    }
}

fn on_server(variable: &str, name: &str, drop_sql: String) -> (String, Home) {
    let server = exported(variable);
    Session::open(&server).execute(&format!("CREATE DATABASE {name}"));
    let mut url = Url::parse(&server).unwrap_or_else(|error| panic!("{variable} is not a URL: {error}"));
    url.set_path(name);
    (url.into(), Home::Server { url: server, drop_sql })
}

impl Deref for Database {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Drop for Home {
    /// A failed test's database stays, to be looked at. So does one that is still locked, until the server stops.
    fn drop(&mut self) {
        if let Self::Server { url, drop_sql } = self
            && !std::thread::panicking()
        {
            let _ = Session::open(url).try_rows(drop_sql);
        }
    }
}
