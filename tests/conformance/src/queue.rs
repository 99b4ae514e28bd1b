//! What every [`Queue`] must do.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use strandline_model::{Message, ObjectRef, QueueName, Step};
use strandline_ports::{DELAY_MAX, Envelope, Queue};

#[async_trait]
pub trait QueueFixture: Sync {
    fn queue(&self) -> &dyn Queue;

    /// Takes some of the lane's messages that are due, for good. Does not wait long for one.
    async fn receive(&self, queue_name: QueueName) -> Result<Vec<Message>>;

    /// Lets time pass on the queue's clock.
    async fn pass(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }
}

/// The expression gives a [`QueueFixture`].
#[macro_export]
macro_rules! queue_suite {
    ($name:ident, $fixture:expr) => {
        $crate::suite!($name, $crate::cases!($fixture; queue:
            each_step_arrives_whole_in_its_lane,
            large_send_loses_no_message,
            delayed_message_waits_and_holds_up_no_other,
            message_sent_again_arrives_again,
        ););
    };
}

const TURN: ObjectRef = ObjectRef { round: 3, object: 7 };

async fn send_now(fixture: &impl QueueFixture, messages: &[Message]) -> Result<()> {
    let envelope = |message: &Message| Envelope { message: message.clone(), delay: Duration::ZERO };
    Ok(fixture.queue().send(messages.iter().map(envelope).collect()).await?)
}

/// Receives until all of `expected` have come, and fails on any other message.
async fn expect(fixture: &impl QueueFixture, expected: &[Message]) -> Result<()> {
    let mut awaited: HashSet<&Message> = expected.iter().collect();
    for _ in 0..1200 {
        for queue_name in [QueueName::Plan, QueueName::Extract, QueueName::Merge] {
            for message in fixture.receive(queue_name).await? {
                assert!(
                    message.queue() == queue_name && expected.contains(&message),
                    "{message:?} came in {queue_name:?}"
                );
                awaited.remove(&message);
            }
        }
        if awaited.is_empty() {
            return Ok(());
        }
        fixture.pass(Duration::from_millis(50)).await;
    }
    bail!("these never came: {awaited:?}")
}

pub async fn each_step_arrives_whole_in_its_lane(fixture: &impl QueueFixture) -> Result<()> {
    let steps = [
        Step::Advance,
        Step::Resume,
        Step::Plan(TURN),
        Step::Extract(TURN, 1),
        Step::Seal(TURN),
        Step::Merge(TURN, 2),
        Step::Finish(TURN),
        Step::Commit { round: 3 },
    ];
    let messages = steps.map(|step| Message { retries: 2, ..Message::new("run", step) });
    send_now(fixture, &[]).await?;
    send_now(fixture, &messages).await?;
    expect(fixture, &messages).await
}

pub async fn large_send_loses_no_message(fixture: &impl QueueFixture) -> Result<()> {
    let messages: Vec<_> = (0..35).map(|chunk| Message::new("run", Step::Extract(TURN, chunk))).collect();
    send_now(fixture, &messages).await?;
    expect(fixture, &messages).await
}

pub async fn delayed_message_waits_and_holds_up_no_other(fixture: &impl QueueFixture) -> Result<()> {
    let envelope = |run, delay| Envelope { message: Message::new(run, Step::Advance), delay };
    let soon = envelope("soon", Duration::from_millis(300));
    fixture.queue().send(vec![envelope("late", DELAY_MAX), soon.clone()]).await?;
    expect(fixture, &[soon.message]).await?;
    assert_eq!(fixture.receive(QueueName::Plan).await?, []);
    Ok(())
}

pub async fn message_sent_again_arrives_again(fixture: &impl QueueFixture) -> Result<()> {
    let messages = [Message::new("run", Step::Extract(TURN, 0))];
    for _ in 0..2 {
        send_now(fixture, &messages).await?;
        expect(fixture, &messages).await?;
    }
    Ok(())
}
