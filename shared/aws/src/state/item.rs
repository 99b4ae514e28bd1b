//! An item as DynamoDB holds it.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use strandline_data::{Fault, Instant, Result};
use strandline_ports::{Item, Key};

pub(super) type Attributes = HashMap<String, AttributeValue>;

/// A write is billed by the kilobyte, so smaller bodies gain nothing from compression and stay readable.
const PLAIN_BYTES_MAX: usize = 800;

/// DynamoDB's 400 KB, less room for the longest key.
const PACKED_BYTES_MAX: usize = 396 * 1024;

/// DynamoDB refuses an empty key or prefix, so every sort key starts with this.
const SORT_MARK: char = '/';

pub(super) fn sort_value(sort: &str) -> AttributeValue {
    AttributeValue::S(format!("{SORT_MARK}{sort}"))
}

pub(super) fn encode_key(partition: &str, sort: &str) -> Attributes {
    HashMap::from([("pk".into(), AttributeValue::S(partition.into())), ("sk".into(), sort_value(sort))])
}

pub(super) fn encode(item: Item) -> Result<Attributes> {
    let mut attributes = encode_key(&item.key.partition, &item.key.sort);
    attributes.insert("version".into(), AttributeValue::N(item.version.to_string()));
    if let Some(expires) = item.expires {
        attributes.insert("expires".into(), AttributeValue::N(expires.timestamp().to_string()));
    }
    let body = if item.body.len() <= PLAIN_BYTES_MAX { AttributeValue::S(item.body) } else { pack(&item)? };
    attributes.insert("body".into(), body);
    Ok(attributes)
}

fn pack(item: &Item) -> Result<AttributeValue> {
    let packed = zstd::bulk::compress(item.body.as_bytes(), 3).map_err(Fault::bug)?;
    if packed.len() > PACKED_BYTES_MAX {
        let Key { partition, sort } = &item.key;
        return Err(Fault::permanent(
            format!(
                "the state item `{partition}` `{sort}` takes {} KB compressed, and DynamoDB holds 400 KB",
                packed.len() / 1024
            ),
            "split the task or the config, or take fewer columns",
        ));
    }
    Ok(AttributeValue::B(packed.into()))
}

pub(super) fn decode(attributes: &Attributes) -> Result<Item> {
    read(attributes).ok_or_else(|| {
        let name = |key| attributes.get(key).and_then(|value| value.as_s().ok()).map_or("", String::as_str);
        Fault::permanent(
            format!("the state item `{}` `{}` cannot be read", name("pk"), name("sk")),
            "restore it from a backup, or remove it",
        )
    })
}

fn read(attributes: &Attributes) -> Option<Item> {
    let text = |name| attributes.get(name)?.as_s().ok();
    let number = |name| attributes.get(name)?.as_n().ok();
    let body = match attributes.get("body")? {
        AttributeValue::B(packed) => String::from_utf8(zstd::decode_all(packed.as_ref()).ok()?).ok()?,
        plain => plain.as_s().ok()?.clone(),
    };
    Some(Item {
        key: Key::new(text("pk")?, text("sk")?.strip_prefix(SORT_MARK)?),
        version: number("version")?.parse().ok()?,
        body,
        expires: number("expires").and_then(|seconds| Instant::from_timestamp(seconds.parse().ok()?, 0)),
    })
}
