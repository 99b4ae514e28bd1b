use std::sync::Mutex;

use strandline_conformance::{QueueFixture, Result, async_trait, queue_suite, stage_suite, state_suite};
use strandline_local::{FolderStage, Inbox, LocalQueue, SqliteState};
use strandline_model::{Message, QueueName};
use strandline_ports::Queue;
use tempfile::tempdir;

state_suite!(sqlite_state, {
    let folder = tempdir()?;
    (SqliteState::open(&folder.path().join("state.db"), "test")?, folder)
});

stage_suite!(folder_stage, {
    let folder = tempdir()?;
    (FolderStage::new(folder.path().to_owned()), folder)
});

queue_suite!(local_queue, Inboxes::new());

struct Inboxes {
    queue: LocalQueue,
    inboxes: Mutex<[Inbox; 3]>,
    taken: Mutex<Vec<Message>>,
}

impl Inboxes {
    fn new() -> Self {
        let queue = LocalQueue::default();
        let inboxes = ["run", "soon", "late"].map(|run| queue.open(run, 4)).into();
        Self { queue, inboxes, taken: Mutex::default() }
    }
}

#[async_trait]
impl QueueFixture for Inboxes {
    fn queue(&self) -> &dyn Queue {
        &self.queue
    }

    async fn receive(&self, queue_name: QueueName) -> Result<Vec<Message>> {
        let mut taken = self.taken.lock().unwrap();
        for inbox in self.inboxes.lock().unwrap().iter_mut() {
            while let Some(message) = inbox.take() {
                inbox.done(&message);
                taken.push(message);
            }
        }
        Ok(taken.extract_if(.., |message| message.queue() == queue_name).collect())
    }
}
