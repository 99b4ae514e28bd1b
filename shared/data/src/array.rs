//! PostgreSQL array literals, for systems that want real lists or JSON.

use crate::schema::ValueType;
use crate::{Value, text};

/// PostgreSQL's own limit.
const DIMENSIONS_MAX: usize = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Element {
    Null,
    Text(String),
    List(Vec<Element>),
}

/// The elements of `{1,"a,b",NULL}`. Bounds such as `[0:1]=` are passed over.
pub fn parse(literal: &str) -> Option<Vec<Element>> {
    let mut rest = if literal.starts_with('[') {
        literal.split_once('=').filter(|(bounds, _)| is_bounds(bounds))?.1
    } else {
        literal
    };
    let elements = list(&mut rest, DIMENSIONS_MAX)?;
    rest.is_empty().then_some(elements)
}

fn is_bounds(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"[]:-".contains(&byte))
}

fn list(rest: &mut &str, dimensions_left: usize) -> Option<Vec<Element>> {
    *rest = rest.strip_prefix('{')?;
    let mut elements = Vec::new();
    loop {
        if let Some(after) = rest.strip_prefix('}') {
            *rest = after;
            return Some(elements);
        }
        if !elements.is_empty() {
            *rest = rest.strip_prefix(',')?;
        }
        elements.push(match rest.as_bytes().first()? {
            b'{' => Element::List(list(rest, dimensions_left.checked_sub(1)?)?),
            b'"' => Element::Text(quoted(rest)?),
            _ => {
                let (bare, after) = rest.split_at(rest.find([',', '}'])?);
                *rest = after;
                if bare == "NULL" { Element::Null } else { Element::Text(bare.to_owned()) }
            }
        });
    }
}

fn quoted(rest: &mut &str) -> Option<String> {
    let mut chars = rest[1..].chars();
    let mut text = String::new();
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => text.push(chars.next()?),
            other => text.push(other),
        }
    }
    *rest = chars.as_str();
    Some(text)
}

/// Appends a value as JSON. Numbers keep every digit; those that JSON lacks, such as `NaN`, are strings.
/// An array that is no literal is taken to be JSON already, as a target without arrays gives it back.
pub fn write_json(kind: &ValueType, value: Value<'_>, out: &mut Vec<u8>) {
    match (kind, value) {
        (_, Value::Null) => out.extend_from_slice(b"null"),
        (ValueType::Array(element), Value::Text(literal)) => match parse(literal) {
            Some(elements) => write_list(element, &elements, out),
            None => out.extend_from_slice(literal.as_bytes()),
        },
        (ValueType::Json, _) | (_, Value::Bool(_) | Value::Int(_) | Value::UInt(_)) => {
            text::write(value, out)
        }
        (ValueType::Decimal { .. }, Value::Text(number))
            if number.ends_with(|c: char| c.is_ascii_digit()) =>
        {
            text::write(value, out)
        }
        (_, Value::Float32(n)) if n.is_finite() => text::write(value, out),
        (_, Value::Float64(n)) if n.is_finite() => text::write(value, out),
        (_, Value::Text(text)) => write_string(text, out),
        (_, Value::Bytes(_)) => write_string(&text::to_string(value).unwrap_or_default(), out),
        _ => {
            out.push(b'"');
            text::write(value, out);
            out.push(b'"');
        }
    }
}

fn write_list(kind: &ValueType, elements: &[Element], out: &mut Vec<u8>) {
    out.push(b'[');
    for (at, element) in elements.iter().enumerate() {
        if at > 0 {
            out.push(b',');
        }
        match element {
            Element::Null => out.extend_from_slice(b"null"),
            Element::List(inner) => write_list(kind, inner, out),
            Element::Text(spelling) => match text::parse(kind, spelling, &mut Vec::new()) {
                Ok(value) => write_json(kind, value, out),
                Err(_) => write_string(spelling, out),
            },
        }
    }
    out.push(b']');
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    // Writing a string to a vector cannot fail.
    let _ = serde_json::to_writer(out, text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_become_json() {
        let cases = [
            (ValueType::TEXT, r#"{"a,b",NULL,"NULL","q\"\\",""}"#, r#"["a,b",null,"NULL","q\"\\",""]"#),
            (ValueType::Int32, "[0:1][1:1]={{1},{2}}", "[[1],[2]]"),
            (ValueType::DECIMAL, "{1.50,NaN}", r#"[1.50,"NaN"]"#),
            (ValueType::Bool, "{}", "[]"),
            (ValueType::TEXT, r#"["a={b}"]"#, r#"["a={b}"]"#),
        ];
        for (element, literal, json) in cases {
            let mut out = Vec::new();
            write_json(&ValueType::Array(Box::new(element)), Value::Text(literal), &mut out);
            assert_eq!(String::from_utf8(out).unwrap(), json);
        }
    }
}
