//! The org's list of objects.

use serde::Deserialize;
use strandline_data::{Fault, Result};
use strandline_model::Listed;
use strandline_model::objects::near_matches;

use crate::client::Client;
use crate::quirks;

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
    let remedy = near_matches(object, &listed)
        .unwrap_or_else(|| "`strandline discover` lists the objects' API names".to_owned());
    Fault::permanent(format!("the org has no object `{object}` that this user may read"), remedy)
}
