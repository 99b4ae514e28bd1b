//! Applies staged batches to the target, then publishes them.

use strandline_aws::lambda::Function;
use strandline_connectors::Registry;
use strandline_engine::message::Lane;
use strandline_local::SystemClock;

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    let function = Function::init(SystemClock::default(), Registry::with_secrets).await?;
    function.serve_lane(Lane::Merge).await
}
