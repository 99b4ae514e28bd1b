//! Serde over the tree. The type that is asked for decides how a text is read.

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::forward_to_deserialize_any;

use crate::problem::{Problem, nearest, shown, suggest};
use crate::tree::{Entry, Node, Value, same_keyword};

impl Entry {
    pub fn decode<'de, T: serde::Deserialize<'de>>(&'de self) -> Result<T, Problem> {
        T::deserialize(&self.node).map_err(|problem| self.blame(problem))
    }

    pub fn blame(&self, problem: impl Into<Problem>) -> Problem {
        problem.into().at(self.line, &self.key)
    }
}

impl Node {
    fn mismatch(&self, expected: &str) -> Problem {
        let found = match self.value {
            Value::Blank => Unexpected::Unit,
            Value::Text { .. } => Unexpected::Other(""),
            Value::List(_) => Unexpected::Seq,
            Value::Map(_) => Unexpected::Map,
        };
        Problem::invalid_type(found, &expected)
    }

    fn text(&self) -> Result<&str, Problem> {
        match &self.value {
            Value::Blank => Ok(""),
            Value::Text { text, .. } => Ok(text),
            _ => Err(self.mismatch("a single value, in quotes if it has brackets or `: `")),
        }
    }

    /// A map whose keys are the user's own names.
    pub fn named_entries(&self) -> Result<&[Entry], Problem> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.mismatch("`name: value` lines, with a space after each colon")),
        }
    }
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.text()? {
            "" => Err(Problem::new("the value is empty", "write one, or remove the key")),
            text => visitor.visit_str(text),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(super::spelling::parse_switch(self.text()?)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// One value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.value {
            Value::List(items) => visitor.visit_seq(Items(items.iter())),
            Value::Text { text, quoted: false } if text.contains(',') => {
                Err(Problem::new("a list needs brackets", "write `[a, b]`, or quote a name that has a comma"))
            }
            _ => visitor.visit_seq(Items(std::slice::from_ref(self).iter())),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let entries = self.named_entries().map_err(|_| {
            self.mismatch(&format!("`key: value` lines, with keys from: {}", known.join(", ")))
        })?;
        visitor.visit_map(Keys { entries: entries.iter(), current: None, known })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let text = self.text()?;
        match known.iter().find(|word| same_keyword(text, word)) {
            Some(word) => visitor.visit_enum(StrDeserializer::new(word)),
            None => Err(Problem::new(format!("{} is not a choice here", shown(text)), suggest(text, known))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct map identifier
    }
}

struct Items<'de>(std::slice::Iter<'de, Node>);

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.0.next().map(|node| seed.deserialize(node)).transpose()
    }
}

struct Keys<'de> {
    entries: std::slice::Iter<'de, Entry>,
    current: Option<&'de Entry>,
    known: &'static [&'static str],
}

impl<'de> MapAccess<'de> for Keys<'de> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.current = self.entries.next();
        let Some(entry) = self.current else { return Ok(None) };
        match self.known.iter().find(|key| same_keyword(&entry.key, key)) {
            Some(key) => seed.deserialize(StrDeserializer::new(key)).map(Some),
            None => Err(unknown_key(entry, self.known).on_line(entry.line)),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let entry = self.current.ok_or_else(|| Problem::custom("a value has no key"))?;
        seed.deserialize(&entry.node).map_err(|problem| entry.blame(problem))
    }
}

fn unknown_key(entry: &Entry, known: &[&str]) -> Problem {
    let (near, is_close) = nearest(&entry.key, known.iter().copied()).unwrap_or_default();
    // Inside braces, `password:abc` and the tail of `password: a,bc` are both keys with no value.
    let may_be_a_value = matches!(entry.node.value, Value::Blank) && (!is_close || entry.key.contains(':'));
    let cause =
        if may_be_a_value { "unknown key".to_owned() } else { format!("unknown key {}", shown(&entry.key)) };
    if is_close && !may_be_a_value {
        Problem::new(cause, format!("did you mean `{near}`?"))
    } else {
        Problem::new(cause, format!("the nearest is `{near}`, and the keys here are: {}", known.join(", ")))
    }
}
