//! Applies staged batches to the target, then publishes them.

use strandline_aws::lambda::Function;
use strandline_connectors::Registry;
use strandline_local::SystemClock;
use strandline_model::QueueName;

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    let function = Function::init(SystemClock::default(), Registry::new).await?;
    function.serve_queue(QueueName::Merge).await
}
