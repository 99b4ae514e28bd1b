//! DynamoDB, SQS, S3, Secrets Manager and EventBridge behind the ports.
