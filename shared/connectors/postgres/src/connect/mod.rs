//! A pool of connections, opened when they are first needed.

mod tls;
mod url;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use strandline_config::endpoint::Server;
use strandline_data::{Fault, Result};
use tokio::task::JoinHandle;
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config, SimpleQueryMessage, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

pub use self::url::APPLICATION;
use crate::money::{self, Currency};
use crate::names::string;
use crate::{catalog, errors};

const IDLE_MAX: usize = 16;
/// After this long a connection is tested, because a frozen function does not hear that it was closed.
const TRUSTED_IDLE: Duration = Duration::from_secs(5);

/// Pins how values are spelt. The time zone and the order of day and month stay the user's own.
///
/// Only under `READ COMMITTED` does a query take its snapshot after its locks.
///
/// A lock that is not granted in a minute fails the step, which is retried, so that readers do not queue
/// behind us for long. Where the server can, it stops the statement of a client that has died.
const SETTINGS: &str = "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3; \
    SET bytea_output = hex; SET standard_conforming_strings = on; \
    SET default_transaction_isolation = 'read committed'; \
    SET synchronize_seqscans = off; SET jit = off; SET client_min_messages = error; \
    SELECT set_config('lock_timeout', '1min', false) WHERE current_setting('lock_timeout') = '0'; \
    SELECT set_config('client_connection_check_interval', '1s', false) \
    WHERE current_setting('client_connection_check_interval', true) = '0' AND version() ~ 'linux'";

const MAY_READ_SYSTEM_ID: &str = "has_function_privilege('pg_control_system()', 'EXECUTE')";

pub struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<(Link, SystemTime)>>,
}

struct Link {
    client: Client,
    task: JoinHandle<()>,
    may_read_system_id: bool,
    currency: Currency,
    /// The last `COPY ... FROM`, which the next batch is likely to need again.
    copy_in: Option<(String, Statement)>,
}

impl Drop for Link {
    /// Closing the socket is what ends a transaction or a `COPY` that was left halfway.
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// It goes back to the pool only through [`recycle`](Self::recycle).
pub struct Connection {
    link: Link,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(server: &Server) -> Result<Arc<Self>> {
        let (mut config, tls) = url::parse(server)?;
        let (mode, tls) = tls.connector()?;
        config.ssl_mode(mode);
        Ok(Arc::new(Self { config, tls, idle: Mutex::default() }))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Link, SystemTime)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn timeout(&self) -> Duration {
        self.config.get_connect_timeout().copied().unwrap_or(url::CONNECT_TIMEOUT)
    }

    pub async fn get(self: &Arc<Self>) -> Result<Connection> {
        let link = loop {
            let Some((link, since)) = self.idle().pop() else { break self.open().await? };
            let is_fresh = since.elapsed().is_ok_and(|idle| idle < TRUSTED_IDLE);
            if !link.client.is_closed() && (is_fresh || self.answers(&link).await) {
                break link;
            }
            // What cut one has most likely cut them all.
            self.idle().clear();
        };
        Ok(Connection { link, pool: self.clone() })
    }

    async fn answers(&self, link: &Link) -> bool {
        matches!(tokio::time::timeout(self.timeout(), link.client.check_connection()).await, Ok(Ok(())))
    }

    async fn open(&self) -> Result<Link> {
        // The library's own timeout ends with the TCP handshake.
        let limit = self.timeout() * self.config.get_hosts().len().max(1) as u32;
        let connected =
            tokio::time::timeout(limit, self.config.connect(self.tls.clone())).await.map_err(|_| {
                Fault::transient(
                    format!("PostgreSQL at {} did not answer in {} s", self.address(), limit.as_secs()),
                    "check the host, the port and the firewall, or raise `connect_timeout` in the URL",
                )
            })?;
        let (client, connection) = connected.map_err(|error| errors::connecting(&self.address(), &error))?;
        // The client hears of any error, as its own or as a closed connection.
        let task = tokio::spawn(async move { drop(connection.await) });
        let mut link =
            Link { client, task, may_read_system_id: false, currency: Currency::default(), copy_in: None };
        let setup = format!(
            "{SETTINGS}; {}; {}; SELECT {MAY_READ_SYSTEM_ID}, {}",
            money::SETTING,
            catalog::PREPARE,
            money::FACTS
        );
        let replies = link.client.simple_query(&setup).await.map_err(|error| errors::fault(&error))?;
        let [.., SimpleQueryMessage::Row(facts), _] = replies.as_slice() else {
            return Err(Fault::bug("PostgreSQL did not describe the session"));
        };
        link.may_read_system_id = facts.get(0) == Some("t");
        link.currency = Currency::new(facts.get(1), facts.get(2)).unwrap_or_default();
        Ok(link)
    }

    /// An expression for the identifier that `initdb` gave the server, or its address where that is withheld.
    pub async fn server_id(self: &Arc<Self>) -> Result<String> {
        let connection = self.get().await?;
        let id = if connection.link.may_read_system_id {
            "(SELECT system_identifier FROM pg_control_system())".to_owned()
        } else {
            string(&self.address())
        };
        connection.recycle();
        Ok(id)
    }

    fn address(&self) -> String {
        let port = self.config.get_ports().first().unwrap_or(&5432);
        match self.config.get_hosts().first() {
            Some(Host::Tcp(host)) => format!("{host}:{port}"),
            _ => format!("port {port}"),
        }
    }
}

impl Connection {
    pub fn recycle(self) {
        let mut idle = self.pool.idle();
        if idle.len() < IDLE_MAX {
            idle.push((self.link, SystemTime::now()));
        }
    }

    pub fn currency(&self) -> Currency {
        self.link.currency
    }

    pub fn prepared_copy(&self, sql: &str) -> Option<Statement> {
        self.link.copy_in.as_ref().filter(|(text, _)| text == sql).map(|(_, statement)| statement.clone())
    }

    pub fn keep_copy(&mut self, sql: String, statement: Statement) {
        self.link.copy_in = Some((sql, statement));
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.link.client
    }
}
