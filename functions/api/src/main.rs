//! The HTTP API, behind API Gateway, which has checked the caller.

use strandline_aws::lambda::Function;
use strandline_connectors::Registry;
use strandline_local::SystemClock;

#[tokio::main]
async fn main() -> Result<(), lambda_http::Error> {
    let function = Function::init(SystemClock::default(), Registry::new).await?;
    lambda_http::run(strandline_http::router(function.engine)).await
}
