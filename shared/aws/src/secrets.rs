//! `${secret:id#field}` references, in AWS Secrets Manager.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use serde_json::{Map, Value};
use strandline_aws_client::{sdk_config, sdk_fault};
use strandline_config::endpoint::Reference;
use strandline_data::{Fault, Result, Secret};
use strandline_ports::Secrets;
use tokio::sync::OnceCell;

/// The default looks for AWS credentials only when a secret is first used.
#[derive(Default)]
pub struct SecretsManager {
    client: OnceCell<Client>,
}

impl SecretsManager {
    pub fn with_config(sdk: &SdkConfig) -> Self {
        Self { client: Client::new(sdk).into() }
    }

    async fn client(&self) -> &Client {
        self.client.get_or_init(|| async { Client::new(&sdk_config().await) }).await
    }

    async fn text(&self, id: &str) -> Result<String> {
        let reply = self.client().await.get_secret_value().secret_id(id).send().await;
        let reply = reply.map_err(|error| sdk_fault(format!("read the secret `{id}`"), &error))?;
        reply
            .secret_string
            .ok_or_else(|| Fault::invalid(format!("the secret `{id}` is binary"), "store it as text"))
    }

    async fn fields(&self, id: &str) -> Result<Map<String, Value>> {
        // The parser's own message could quote the secret.
        serde_json::from_str(&self.text(id).await?).map_err(|_| {
            Fault::invalid(
                format!("the secret `{id}` is not a JSON object"),
                "leave out `#field` to use its whole text",
            )
        })
    }
}

#[async_trait]
impl Secrets for SecretsManager {
    async fn read(&self, reference: &Reference) -> Result<Secret> {
        let (id, field) = parts(reference)?;
        let Some(field) = field else { return self.text(id).await.map(Secret::new) };
        match self.fields(id).await?.remove(field) {
            Some(Value::String(text)) => Ok(Secret::new(text)),
            None | Some(Value::Null) => Err(Fault::invalid(
                format!("the secret `{id}` has no field `{field}`"),
                "add the field, or fix its name in the config",
            )),
            Some(other) => Ok(Secret::new(other.to_string())),
        }
    }

    async fn write(&self, reference: &Reference, value: &Secret) -> Result<()> {
        let (id, field) = parts(reference)?;
        let text = match field {
            None => value.expose().to_owned(),
            Some(field) => {
                let mut fields = self.fields(id).await?;
                fields.insert(field.to_owned(), value.expose().into());
                Value::Object(fields).to_string()
            }
        };
        let reply = self.client().await.put_secret_value().secret_id(id).secret_string(text).send().await;
        reply.map(drop).map_err(|error| sdk_fault(format!("write the secret `{id}`"), &error))
    }
}

fn parts(reference: &Reference) -> Result<(&str, Option<&str>)> {
    match reference {
        Reference::Secret { id, field } => Ok((id, field.as_deref())),
        Reference::Env(_) | Reference::File(_) => Err(Fault::invalid(
            "a stack cannot read an environment variable or a file",
            "store the value in Secrets Manager and write `${secret:NAME}`",
        )),
    }
}
