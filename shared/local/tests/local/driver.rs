//! Two drivers on one folder stand for two processes: their file locks exclude each other just the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use strandline_config::Config;
use strandline_data::{Fault, FaultKind, Result};
use strandline_engine::Limits;
use strandline_local::{Driver, Home, SystemClock};
use strandline_model::{Continuous, Request, RunReport, Status, Trigger, Work};
use strandline_ports::{Connections, Source, Target};
use strandline_sqlite::Sqlite;
use tempfile::TempDir;
use tokio::task::JoinHandle;

/// What happens when the source is opened.
#[derive(Clone, Copy)]
enum Trouble {
    None,
    Hangs,
    OutOfQuota,
    Panics { times: u32 },
}

struct Troubled {
    trouble: Trouble,
    opened: AtomicU32,
    source: Sqlite,
    target: Sqlite,
}

#[async_trait]
impl Connections for Troubled {
    async fn source(&self, _: &Config, _: &str) -> Result<Arc<dyn Source>> {
        let opened = self.opened.fetch_add(1, Ordering::SeqCst);
        match self.trouble {
            Trouble::Hangs => std::future::pending().await,
            Trouble::OutOfQuota => Err(Fault::new(FaultKind::Quota, "the quota is spent", "wait")),
            Trouble::Panics { times } if opened < times => panic!("on purpose"),
            _ => Ok(self.source.source()),
        }
    }

    async fn target(&self, _: &Config, _: &str) -> Result<Arc<dyn Target>> {
        Ok(self.target.target())
    }
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let source = rusqlite::Connection::open(folder.path().join("a.db")).unwrap();
        source
            .execute_batch("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
            .unwrap();
        Self(folder)
    }

    fn driver(&self, trouble: Trouble) -> (Driver, Arc<Troubled>) {
        self.driver_with(trouble, "min_interval: 1h")
    }

    fn driver_with(&self, trouble: Trouble, task_key: &str) -> (Driver, Arc<Troubled>) {
        let path = self.0.path();
        let task = format!("{{source: a, target: b, {task_key}, objects: {{t: {{cursor: id}}}}}}");
        let config = format!("connections: {{a: sqlite:a.db, b: sqlite:b.db}}\ntasks: {{main: {task}}}");
        let [source, target] = ["a.db", "b.db"].map(|name| Sqlite::new(&path.join(name)).unwrap());
        let connections = Arc::new(Troubled { trouble, opened: AtomicU32::new(0), source, target });
        let driver = Driver::new(
            Home::open(&path.join("home")).unwrap(),
            Config::parse(&config, path).unwrap(),
            connections.clone(),
            Arc::new(SystemClock::default()),
            Limits { backoff: Duration::from_millis(1), ..Limits::default() },
        );
        (driver, connections)
    }

    async fn run(&self, trouble: Trouble) -> RunReport {
        self.driver(trouble).0.run(&request(Work::Incremental)).await.unwrap()
    }

    /// A run that is stuck in its source, on `runtime`.
    async fn hanging_run(&self, runtime: &tokio::runtime::Handle) -> (Driver, JoinHandle<RunReport>) {
        let (driver, connections) = self.driver(Trouble::Hangs);
        let runner = driver.clone();
        let run = runtime.spawn(async move { runner.run(&request(Work::Incremental)).await.unwrap() });
        until(|| connections.opened.load(Ordering::SeqCst) > 0).await;
        (driver, run)
    }

    /// A run whose tasks are all dropped where they stand once the closure is called, as `kill -9` would.
    async fn doomed_run(&self) -> (String, impl FnOnce() + use<>) {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let run_id = self.hanging_run(runtime.handle()).await.0.driving().remove(0);
        (run_id, move || std::thread::spawn(move || drop(runtime)).join().unwrap())
    }

    /// Newest first. Also asserts that no run has left a file behind.
    async fn ended_statuses(&self) -> Vec<Status> {
        let names = |folder| {
            std::fs::read_dir(self.0.path().join(folder)).unwrap().map(|entry| entry.unwrap().file_name())
        };
        assert_eq!(names("home/stage").chain(names("home/locks")).collect::<Vec<_>>(), ["setup"]);
        let history =
            self.driver(Trouble::None).0.engine().reports().history("main", None, 10).await.unwrap();
        history.iter().map(|run| run.status).collect()
    }
}

fn request(work: Work) -> Request {
    Request::new("main", work, Trigger::Cli)
}

fn endless() -> Request {
    let continuous = Some(Continuous { flush_interval: Duration::from_secs(3600), time_limit: None });
    Request { continuous, ..request(Work::Incremental) }
}

async fn until(holds: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("gave up waiting");
}

#[tokio::test]
async fn handler_that_panics_is_delivered_again_and_then_fails_its_run() {
    let folder = Folder::new();
    let failed = folder.run(Trouble::Panics { times: u32::MAX }).await;
    assert!(format!("{failed:?}").contains("on purpose"), "{failed:?}");
    assert_eq!(folder.ended_statuses().await, [Status::Failed]);

    let folder = Folder::new();
    assert_eq!(folder.run(Trouble::Panics { times: 2 }).await.objects[0].counts.inserted, 2);
    assert_eq!(folder.ended_statuses().await, [Status::Succeeded]);
}

#[tokio::test]
async fn run_after_a_dead_process_fails_the_dead_run_and_starts() {
    let folder = Folder::new();
    let (_, kill) = folder.doomed_run().await;
    assert_eq!(folder.run(Trouble::None).await.status, Status::Refused);
    kill();
    assert_eq!(folder.run(Trouble::None).await.objects[0].counts.inserted, 2);
    assert_eq!(folder.ended_statuses().await, [Status::Succeeded, Status::Refused, Status::Failed]);
}

#[tokio::test]
async fn queued_run_starts_when_the_run_ahead_loses_its_process() {
    let folder = Folder::new();
    let (_, kill) = folder.doomed_run().await;
    let (driver, _) = folder.driver(Trouble::None);
    driver.start(&request(Work::Full)).await.unwrap();
    kill();
    driver.drained().await;
    assert_eq!(folder.ended_statuses().await, [Status::Succeeded, Status::Cancelled]);
}

#[tokio::test]
async fn full_run_cancels_another_process_s_run_and_follows_it() {
    let folder = Folder::new();
    let (_, run) = folder.hanging_run(&tokio::runtime::Handle::current()).await;
    let full = folder.driver(Trouble::None).0.run(&request(Work::Full)).await.unwrap();
    assert_eq!((full.objects[0].counts.inserted, run.await.unwrap().status), (2, Status::Cancelled));
    assert_eq!(folder.ended_statuses().await, [Status::Succeeded, Status::Cancelled]);
}

#[tokio::test]
async fn cancel_ends_a_run_that_is_stuck_in_another_process() {
    let folder = Folder::new();
    let (stuck, run) = folder.hanging_run(&tokio::runtime::Handle::current()).await;
    let cancelled = folder.driver(Trouble::None).0.cancel_and_wait(&stuck.driving()[0]).await.unwrap();
    assert_eq!([cancelled.status, run.await.unwrap().status], [Status::Cancelled; 2]);
    assert_eq!(folder.ended_statuses().await, [Status::Cancelled]);
}

#[tokio::test]
async fn cancel_tidies_a_run_that_no_process_drives() {
    let folder = Folder::new();
    let (driver, _) = folder.driver(Trouble::None);
    let (dead, kill) = folder.doomed_run().await;
    kill();
    driver.cancel_and_wait(&dead).await.unwrap();
    driver.cancel_and_wait(&folder.run(Trouble::OutOfQuota).await.run_id).await.unwrap();
    assert_eq!(folder.ended_statuses().await, [Status::Cancelled; 2]);
}

#[tokio::test]
async fn interrupt_cancels_a_stuck_run() {
    let folder = Folder::new();
    let (driver, run) = folder.hanging_run(&tokio::runtime::Handle::current()).await;
    driver.interrupt();
    assert_eq!(run.await.unwrap().status, Status::Cancelled);
}

#[tokio::test]
async fn paused_run_is_finished_before_the_next_and_is_the_answer_while_it_pauses() {
    let folder = Folder::new();
    let paused = folder.run(Trouble::OutOfQuota).await;
    let again = folder.run(Trouble::OutOfQuota).await;
    assert_eq!(
        (paused.status, again.status, &again.run_id),
        (Status::Paused, Status::Paused, &paused.run_id)
    );

    let next = folder.run(Trouble::None).await;
    assert_eq!((next.status, next.objects[0].counts.inserted), (Status::Succeeded, 0));
    assert_eq!(folder.ended_statuses().await, [Status::Succeeded; 2]);
}

#[tokio::test]
async fn paused_continuous_run_is_resumed_by_its_like_and_gives_way_to_anything_else() {
    let folder = Folder::new();
    let paused = folder.driver(Trouble::OutOfQuota).0.run(&endless()).await.unwrap();
    let again = folder.driver(Trouble::OutOfQuota).0.run(&endless()).await.unwrap();
    assert_eq!((again.status, again.run_id), (Status::Paused, paused.run_id));
    assert_eq!(folder.run(Trouble::None).await.objects[0].counts.inserted, 2);
    assert_eq!(folder.ended_statuses().await, [Status::Succeeded, Status::Failed]);
}

#[tokio::test]
async fn repeated_request_that_a_continuous_run_took_on_starts_no_run_later() {
    let folder = Folder::new();
    let (driver, _) = folder.driver(Trouble::None);
    let streaming = driver.start(&endless()).await.unwrap().run_id;
    while driver.engine().tasks().status("main").await.unwrap().objects[0].last_full_at.is_none() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let full = Request { idempotency_key: Some("once".into()), ..request(Work::Full) };
    assert_eq!(driver.start(&full).await.unwrap().run_id, streaming);
    driver.cancel_and_wait(&streaming).await.unwrap();
    assert_eq!(driver.start(&full).await.unwrap().run_id, streaming);
}

#[tokio::test]
async fn paused_run_is_abandoned_once_its_config_has_changed() {
    let folder = Folder::new();
    folder.run(Trouble::OutOfQuota).await;
    let (driver, _) = folder.driver_with(Trouble::None, "concurrency: 1");
    assert_eq!(driver.run(&request(Work::Incremental)).await.unwrap().objects[0].counts.inserted, 2);
    assert_eq!(folder.ended_statuses().await, [Status::Succeeded, Status::Failed]);
}

#[tokio::test]
async fn background_run_is_kept_through_its_pause_and_left_paused_by_an_interrupt() {
    let folder = Folder::new();
    let (driver, _) = folder.driver(Trouble::OutOfQuota);
    let run_id = driver.start(&request(Work::Incremental)).await.unwrap().run_id;
    while driver.engine().reports().peek(&run_id).await.unwrap().status == Status::Running {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert_eq!(folder.run(Trouble::None).await.status, Status::Refused);
    driver.interrupt();
    driver.drained().await;
    assert_eq!(driver.engine().reports().peek(&run_id).await.unwrap().status, Status::Paused);
}

#[tokio::test]
async fn config_id_follows_the_config_but_not_its_passwords() {
    let folder = TempDir::new().unwrap();
    let id = async |login: &str, object: &str| {
        let connections = format!("connections: {{a: 'postgres://{login}@127.0.0.1:9/a', b: sqlite:b.db}}");
        let text =
            format!("{connections}\ntasks: {{main: {{source: a, target: b, objects: {{{object}: }}}}}}");
        let (other, _) = Folder::new().driver(Trouble::None);
        let ports = &other.engine().ports;
        let (home, config) =
            (Home::open(folder.path()).unwrap(), Config::parse(&text, folder.path()).unwrap());
        let driver =
            Driver::new(home, config, ports.connections.clone(), ports.clock.clone(), Limits::default());
        driver.engine().ports.configs.current().await.unwrap().id
    };
    assert_eq!(id("app:one", "t").await, id("app:another", "t").await);
    assert_ne!(id("app:one", "t").await, id("app:one", "u").await);
    assert_ne!(id("app:one", "t").await, id("admin:one", "t").await);
}
