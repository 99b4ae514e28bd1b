//! DynamoDB, SQS, S3, Secrets Manager and EventBridge behind the engine's ports.

mod queue;
mod sdk;
mod secrets;
mod stage;
mod state;

pub use queue::SqsQueue;
pub use sdk::{sdk_config, sdk_fault};
pub use secrets::SecretsManager;
pub use stage::S3Stage;
pub use state::DynamoState;
