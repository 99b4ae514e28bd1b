//! DynamoDB, SQS, S3, Secrets Manager and EventBridge behind the engine's ports, and the Lambda handlers.

mod changes;
mod configs;
pub mod lambda;
mod queue;
mod schedules;
mod sdk;
mod secrets;
mod stack;
mod stage;
mod state;

pub use changes::{Changes, Delta};
pub use configs::StoredConfigs;
pub use queue::SqsQueue;
pub use sdk::{sdk_config, sdk_fault};
pub use secrets::SecretsManager;
pub use stack::Stack;
pub use stage::S3Stage;
pub use state::DynamoState;
