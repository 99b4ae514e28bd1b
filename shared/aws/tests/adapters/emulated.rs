//! On MiniStack.

use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use strandline_aws::{DynamoState, S3Stage, SecretsManager, SqsQueue, Stack};
use strandline_config::endpoint::Reference;
use strandline_conformance::{QueueFixture, Result, async_trait, queue_suite, stage_suite, state_suite};
use strandline_data::{FaultKind, Secret};
use strandline_model::{Message, QueueName};
use strandline_ports::{Item, Key, Queue, Secrets, State};
use strandline_stored::Stored;
use strandline_testkit::{ministack, unique_name};

state_suite!(dynamodb, (fresh_table().await?, ()));
stage_suite!(s3, (fresh_bucket().await?, ()));
queue_suite!(sqs, FreshQueues::new().await?);

async fn sdk() -> SdkConfig {
    crate::sdk_at(&ministack()).await
}

async fn fresh_table() -> Result<DynamoState> {
    let (sdk, name) = (sdk().await, unique_name("state"));
    let client = aws_sdk_dynamodb::Client::new(&sdk);
    let mut create = client.create_table().table_name(&name).billing_mode(BillingMode::PayPerRequest);
    for (attribute, role) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
        let text = AttributeDefinition::builder().attribute_type(ScalarAttributeType::S);
        create = create
            .attribute_definitions(text.attribute_name(attribute).build()?)
            .key_schema(KeySchemaElement::builder().attribute_name(attribute).key_type(role).build()?);
    }
    create.send().await?;
    Ok(DynamoState::new(&sdk, name, "stack test"))
}

async fn fresh_bucket() -> Result<S3Stage> {
    let (sdk, name) = (sdk().await, unique_name("stage"));
    aws_sdk_s3::Client::new(&sdk).create_bucket().bucket(&name).send().await?;
    Ok(S3Stage::new(&sdk, name))
}

struct FreshQueues {
    queue: SqsQueue,
    client: aws_sdk_sqs::Client,
}

impl FreshQueues {
    async fn new() -> Result<Self> {
        let (sdk, name) = (sdk().await, unique_name("queue"));
        let client = aws_sdk_sqs::Client::new(&sdk);
        let mut url = String::new();
        for queue_name in ["extract", "merge", "plan"] {
            let created = client.create_queue().queue_name(format!("{name}-{queue_name}")).send().await?;
            url = created.queue_url.unwrap();
        }
        Ok(Self { queue: SqsQueue::new(&sdk, url.strip_suffix("-plan").unwrap()), client })
    }
}

#[async_trait]
impl QueueFixture for FreshQueues {
    fn queue(&self) -> &dyn Queue {
        &self.queue
    }

    async fn receive(&self, queue_name: QueueName) -> Result<Vec<Message>> {
        let receive = self.client.receive_message().queue_url(self.queue.url(queue_name));
        let reply = receive.max_number_of_messages(10).visibility_timeout(3600).send().await?;
        reply
            .messages()
            .iter()
            .map(|message| Ok(Message::decode("a queue message", message.body().unwrap())?))
            .collect()
    }
}

#[tokio::test]
async fn an_item_too_large_even_compressed_is_refused_by_name() -> Result<()> {
    let mut random = StdRng::seed_from_u64(1);
    let body = (0..600_000).map(|_| random.random_range('!'..='~')).collect();
    let item = Item { key: Key::new("run", "wide"), version: 1, body, expires: None };
    let fault = fresh_table().await?.put(item).await.unwrap_err();
    assert_eq!(fault.kind, FaultKind::Permanent);
    assert!(fault.cause.contains("`run` `wide`") && fault.cause.contains("400 KB"), "{fault}");
    Ok(())
}

async fn fresh_secret(text: &str) -> Result<(SecretsManager, impl Fn(Option<&str>) -> Reference)> {
    let (sdk, id) = (sdk().await, unique_name("secret"));
    aws_sdk_secretsmanager::Client::new(&sdk).create_secret().name(&id).secret_string(text).send().await?;
    let reference =
        move |field: Option<&str>| Reference::Secret { id: id.clone(), field: field.map(Into::into) };
    Ok((SecretsManager::with_config(&sdk), reference))
}

#[tokio::test]
async fn a_rotated_field_is_read_at_once_and_its_neighbours_stay() -> Result<()> {
    let (secrets, reference) = fresh_secret(r#"{"token": "old", "port": 5432}"#).await?;
    assert_eq!(secrets.read(&reference(Some("token"))).await?.expose(), "old");
    secrets.write(&reference(Some("token")), &Secret::new("new \"ü\"")).await?;
    assert_eq!(secrets.read(&reference(Some("token"))).await?.expose(), "new \"ü\"");
    assert_eq!(secrets.read(&reference(Some("port"))).await?.expose(), "5432");
    let fault = secrets.read(&reference(Some("absent"))).await.unwrap_err();
    assert!(fault.cause.ends_with("has no field `absent`"), "{fault}");
    Ok(())
}

#[tokio::test]
async fn a_plain_secret_is_used_whole_and_never_quoted_in_an_error() -> Result<()> {
    let (secrets, reference) = fresh_secret("\"hunter2\"").await?;
    let fault = secrets.read(&reference(Some("password"))).await.unwrap_err();
    assert!(
        fault.cause.ends_with("is not a JSON object") && !fault.to_string().contains("hunter2"),
        "{fault}"
    );
    secrets.write(&reference(None), &Secret::new("next")).await?;
    assert_eq!(secrets.read(&reference(None)).await?.expose(), "next");
    Ok(())
}

#[tokio::test]
async fn a_missing_secret_or_stack_is_named_and_not_retried() {
    let sdk = sdk().await;
    let reference = Reference::Secret { id: "nowhere/db".into(), field: None };
    let fault = SecretsManager::with_config(&sdk).read(&reference).await.unwrap_err();
    assert!(fault.kind == FaultKind::Permanent && fault.cause.contains("`nowhere/db`"), "{fault}");
    let fault = Stack::find(&sdk, "nowhere").await.err().unwrap();
    assert_eq!(fault.cause, "there is no Strandline stack `nowhere` in us-east-1");
}
