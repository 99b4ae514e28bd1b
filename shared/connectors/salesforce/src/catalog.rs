//! The org's list of objects.

use serde::Deserialize;
use strandline_model::query::Listed;
use strandline_model::{Fault, Result};

use crate::client::Client;
use crate::quirks;

const SIMILARITY_MIN: f64 = 0.85;

#[derive(Deserialize)]
struct Catalog {
    sobjects: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: String,
    queryable: Option<bool>,
    deprecated_and_hidden: Option<bool>,
}

impl Entry {
    fn not_matched(&self) -> Option<&'static str> {
        if self.queryable == Some(false) {
            Some("cannot be queried")
        } else if self.deprecated_and_hidden == Some(true) {
            Some("deprecated and hidden")
        } else {
            quirks::needs_a_filter(&self.name)
                .then_some("can only be queried with a filter; name it and give it a `where`")
        }
    }
}

pub async fn list(client: &Client) -> Result<Vec<Listed>> {
    let listed = |entry: Entry| Listed {
        not_matched: entry.not_matched().map(str::to_owned),
        bare_name: entry.name.clone(),
        name: entry.name,
        in_default_schema: true,
    };
    Ok(client.get::<Catalog>("sobjects").await?.sobjects.into_iter().map(listed).collect())
}

/// The fault for an object that the org does not show. If the list fails too, that is the better reason.
pub async fn missing(client: &Client, object: &str) -> Fault {
    let listed = match list(client).await {
        Ok(listed) => listed,
        Err(fault) => return fault,
    };
    let similarity = |name: &str| strsim::jaro_winkler(&name.to_lowercase(), &object.to_lowercase());
    let mut near: Vec<_> = listed.iter().map(|entry| (similarity(&entry.name), &entry.name)).collect();
    near.retain(|(similarity, _)| *similarity >= SIMILARITY_MIN);
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let names: Vec<_> = near.iter().take(3).map(|(_, name)| format!("`{name}`")).collect();
    let remedy = if names.is_empty() {
        "`strandline discover` lists the objects' API names".to_owned()
    } else {
        format!("did you mean {}?", names.join(" or "))
    };
    Fault::permanent(format!("the org has no object `{object}` that this user may read"), remedy)
}
