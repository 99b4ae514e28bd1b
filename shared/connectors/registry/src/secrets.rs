//! References to environment variables and files. Those to Secrets Manager are handed on.

use std::env::{self, VarError};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use strandline_config::endpoint::Reference;
use strandline_data::{Fault, Result, Secret};
use strandline_ports::Secrets;
use tempfile::NamedTempFile;

pub struct MachineSecrets {
    /// Answers `${secret:...}`.
    pub manager: Arc<dyn Secrets>,
}

#[async_trait]
impl Secrets for MachineSecrets {
    async fn read(&self, reference: &Reference) -> Result<Secret> {
        match reference {
            Reference::Env(name) => env::var(name).map(Secret::new).map_err(|error| {
                // The error's own text would show the value.
                let state = if error == VarError::NotPresent { "not set" } else { "not UTF-8" };
                Fault::invalid(
                    format!("the variable {name} is {state}"),
                    "export it, or change the reference",
                )
            }),
            Reference::File(path) => match tokio::fs::read_to_string(path).await {
                Ok(text) => {
                    Ok(Secret::new(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])))
                }
                Err(error) => Err(Fault::invalid(
                    format!("{} cannot be read ({error})", path.display()),
                    "check the path, which is relative to the config",
                )),
            },
            Reference::Secret { .. } => self.manager.read(reference).await,
        }
    }

    async fn write(&self, reference: &Reference, value: &Secret) -> Result<()> {
        match reference {
            Reference::Env(name) => Err(Fault::invalid(
                format!("a new value cannot be kept in the variable {name}"),
                "write ${file:path} or ${secret:id} in its place",
            )),
            Reference::File(path) => replace(path, value).map_err(|error| {
                Fault::permanent(
                    format!("{} cannot be replaced ({error})", path.display()),
                    "allow writing to its folder",
                )
            }),
            Reference::Secret { .. } => self.manager.write(reference, value).await,
        }
    }
}

/// A crash leaves the old value or the new one, readable by its owner alone.
fn replace(path: &Path, value: &Secret) -> io::Result<()> {
    let path = path.canonicalize()?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", value.expose())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    #[cfg(unix)]
    std::fs::File::open(folder)?.sync_all()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> MachineSecrets {
        MachineSecrets { manager: Arc::new(strandline_aws::SecretsManager::default()) }
    }

    #[tokio::test]
    async fn file_is_read_without_its_line_end_and_can_be_replaced() {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(file.path(), "\u{feff} pass word \r\n").unwrap();
        let (secrets, reference) = (secrets(), Reference::File(file.path().into()));
        assert_eq!(secrets.read(&reference).await.unwrap().expose(), " pass word ");
        secrets.write(&reference, &Secret::new("rotated")).await.unwrap();
        assert_eq!(secrets.read(&reference).await.unwrap().expose(), "rotated");
    }

    #[tokio::test]
    async fn variable_cannot_be_written() {
        let fault = secrets().write(&Reference::Env("T".into()), &Secret::new("x")).await;
        assert!(fault.unwrap_err().remedy.contains("${file:path}"));
    }
}
