//! YAML as a tree of texts with their lines. No scalar is given a type here, so `007` and `no` stay as written.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use crate::problem::Problem;

const DEPTH_MAX: usize = 16;
/// Bounds what aliases and `defaults` may grow to, in the units of [`Node::weight`].
pub(super) const WEIGHT_MAX: usize = 8 << 20;

#[derive(Clone)]
pub(super) struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Clone)]
pub(super) enum Value {
    Blank,
    Text { text: String, quoted: bool },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub key: String,
    pub line: usize,
    pub node: Node,
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), weight: 0 };
        let mut root = Node { line: 1, value: Value::Blank };
        while let Some((event, line)) = reader.next()? {
            if event.is_node() {
                let document = reader.node(event, line, 0)?;
                if root.is_null() {
                    root = document;
                } else if !document.is_null() {
                    return Err(
                        Problem::new("a second YAML document begins", "remove the `---`").on_line(line)
                    );
                }
            }
        }
        Ok(root)
    }

    pub fn is_null(&self) -> bool {
        match &self.value {
            Value::Blank => true,
            Value::Text { text, quoted } => !quoted && text.eq_ignore_ascii_case("null"),
            _ => false,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The entry for one of our own keys, however it is spelled.
    pub fn entry(&self, keyword: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| same_keyword(&entry.key, keyword))
    }

    /// About the bytes that it takes in memory.
    pub fn weight(&self) -> usize {
        32 + match &self.value {
            Value::Blank => 0,
            Value::Text { text, .. } => text.len(),
            Value::List(items) => items.iter().map(Node::weight).sum(),
            Value::Map(entries) => entries.iter().map(|entry| entry.key.len() + entry.node.weight()).sum(),
        }
    }

    fn depth(&self) -> usize {
        let inner = match &self.value {
            Value::List(items) => items.iter().map(Node::depth).max(),
            _ => self.entries().iter().map(|entry| entry.node.depth()).max(),
        };
        inner.map_or(0, |depth| depth + 1)
    }
}

/// Our own words may come in any letter case, and with `-` or nothing for `_`.
pub(super) fn same_keyword(written: &str, keyword: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = char> {
        word.chars().filter(|c| !matches!(c, '_' | '-') && !c.is_whitespace()).map(|c| c.to_ascii_lowercase())
    }
    letters(written).eq(letters(keyword))
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    weight: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Option<(Event<'a>, usize)>, Problem> {
        let next = self.parser.next().transpose().map_err(|error| syntax_problem(&error))?;
        Ok(next.map(|(event, span)| (event, span.start.line())))
    }

    /// The next node of a list or a map, or `None` at its end.
    fn child(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        while let Some((event, line)) = self.next()? {
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                event if event.is_node() => return self.node(event, line, depth + 1).map(Some),
                _ => {}
            }
        }
        Ok(None)
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Node, Problem> {
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(
                Problem::new("YAML reads a leading `!` as a tag", "put the value in quotes").on_line(line)
            );
        }
        let aliased = event.alias_id().map(|id| self.anchors.get(&id).cloned());
        self.weight += aliased.iter().flatten().map(Node::weight).sum::<usize>();
        if self.weight > WEIGHT_MAX {
            return Err(Problem::new("aliases expand to more than 8 MiB", "use fewer of them").on_line(line));
        }
        if depth + aliased.iter().flatten().map(Node::depth).sum::<usize>() > DEPTH_MAX {
            let cause = format!("values are nested more than {DEPTH_MAX} deep");
            return Err(Problem::new(cause, "check the brackets and the indentation").on_line(line));
        }
        if let Some(node) = aliased {
            return node
                .ok_or_else(|| Problem::new("an alias is inside its own anchor", "remove it").on_line(line));
        }
        let value = match &event {
            Event::Scalar { value, style, tag, .. } => {
                let quoted = !matches!(style, ScalarStyle::Plain { .. }) || tag.is_some();
                if !quoted && matches!(&**value, "" | "~") {
                    Value::Blank
                } else {
                    Value::Text { text: value.to_string(), quoted }
                }
            }
            Event::SequenceStart { .. } => {
                Value::List(std::iter::from_fn(|| self.child(depth).transpose()).collect::<Result<_, _>>()?)
            }
            _ => Value::Map(self.entries(depth)?),
        };
        let node = Node { line, value };
        if let Some(id) = event.anchor_id() {
            self.anchors.insert(id, node.clone());
        }
        Ok(node)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Problem> {
        let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(Node { line, value }) = self.child(depth)? {
            let Value::Text { text: key, quoted } = value else {
                return Err(
                    Problem::new("a key is missing, or is not text", "put it in quotes").on_line(line)
                );
            };
            let node = self.child(depth)?.unwrap_or(Node { line, value: Value::Blank });
            if key == "<<" && !quoted {
                merge(node, &mut merged)?;
            } else if keys.insert(key.clone()) {
                entries.push(Entry { key, line, node });
            } else {
                return Err(Problem::new("this key is written twice", "remove one").at(line, &key));
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        Ok(entries)
    }
}

/// Text copied from a web page often has these. They look right, so the error that they cause misleads.
pub(super) fn no_break_space(text: &str) -> Option<Problem> {
    let is_misplaced = |line: &str| {
        let code = line.split(['#', '"', '\'']).next().unwrap_or_default();
        code.trim_start_matches(' ').starts_with('\u{a0}') || code.contains(":\u{a0}")
    };
    let line = text.lines().position(is_misplaced)? + 1;
    Some(
        Problem::new("YAML does not take a no-break space for a space", "type an ordinary one").on_line(line),
    )
}

fn merge(node: Node, merged: &mut Vec<Entry>) -> Result<(), Problem> {
    match node.value {
        Value::Map(entries) => merged.extend(entries),
        Value::List(items) => items.into_iter().try_for_each(|item| merge(item, merged))?,
        _ => return Err(Problem::new("`<<` merges only maps", "write `<<: *anchor`").on_line(node.line)),
    }
    Ok(())
}

fn syntax_problem(error: &ScanError) -> Problem {
    use ErrorKind::*;
    let remedy = match error.kind() {
        UnknownAnchor | MissingAnchorOrAliasName => {
            "put a pattern or a cron line that starts with `*` in quotes"
        }
        TabNotAllowed | TabInBlockIndentation | TabInIndentation | TabInPlainScalar => {
            "indent with spaces, not tabs"
        }
        UnexpectedCharacter { character: '`' } => "remove the Markdown fence, or put the value in quotes",
        UnknownQuotedScalarEscape | InvalidQuotedScalarHexEscape => {
            "put text with backslashes in single quotes"
        }
        ExpectedFlowMappingSeparator | ExpectedFlowSequenceSeparator => {
            "close the bracket, and inside brackets put `${...}` in quotes"
        }
        _ => "check the indentation, and put a value with special characters in quotes",
    };
    // The parser's own text would show a character of the value.
    let cause = match error.kind() {
        UnexpectedCharacter { .. } => "unexpected character".to_owned(),
        _ => error.info(),
    };
    Problem::new(format!("this is not valid YAML ({cause})"), remedy).on_line(error.marker().line())
}
