//! Names and values as SQL text.

use rusqlite::types::ValueRef;

use crate::functions::VALUE;
use crate::loose;

/// In double quotes, the name of a column that is gone would be read as a string.
pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn string(text: &str) -> String {
    literal(text.into())
}

pub fn literal(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(n) => n.to_string(),
        ValueRef::Blob(bytes) => format!("x'{}'", hex::encode(bytes)),
        ValueRef::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => format!("'{}'", text.replace('\'', "''")),
            _ => format!("CAST(x'{}' AS TEXT)", hex::encode(bytes)),
        },
        ValueRef::Real(_) => {
            format!("{VALUE}('{}')", loose::spell(value, &mut Vec::new()).unwrap_or_default())
        }
    }
}
