//! What is wrong with a config, and where, in words that cannot leak a secret.

use std::fmt::{self, Display};

use serde::de::{self, Expected, Unexpected};
use strandline_data::Fault;

#[derive(Debug)]
pub(super) struct Problem {
    place: Option<String>,
    fault: Fault,
}

impl Problem {
    pub fn new(cause: impl Display, remedy: impl Display) -> Self {
        Fault::invalid(cause, remedy).into()
    }

    /// The innermost place wins.
    pub fn on_line(mut self, line: usize) -> Self {
        self.place.get_or_insert_with(|| format!("line {line}"));
        self
    }

    pub fn at(mut self, line: usize, key: &str) -> Self {
        self.place.get_or_insert_with(|| format!("line {line}, {}", shown(key)));
        self
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self { place: None, fault }
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        match problem.place {
            Some(place) => problem.fault.within(place),
            None => problem.fault,
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fault.fmt(f)
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    /// Serde carries a `Fault` as its text alone.
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        let (cause, remedy) = message.rsplit_once("; ").unwrap_or((&message, "see docs/config.md"));
        Self::new(cause, remedy)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map of keys",
            Unexpected::Unit => "nothing",
            _ => "a single value",
        };
        Self::new(format!("found {found}"), format!("write {expected}"))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("the key `{key}` is missing"), "add it, or check its indentation")
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::new(format!("the key `{key}` is written twice"), "remove one")
    }
}

/// Quotes what the user wrote, unless it looks like a URL or a log-in.
pub(super) fn shown(text: &str) -> String {
    let may_hold_secret = text.contains(['@', '=', '\n']) || text.contains("://") || text.len() > 100;
    if may_hold_secret { "the text there".to_owned() } else { format!("`{text}`") }
}

/// The known word that is most like `word`, and whether it is like enough to be what was meant.
pub(super) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, bool)> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        strsim::normalized_damerau_levenshtein(&word, &other).midpoint(strsim::jaro_winkler(&word, &other))
    };
    let best = known.into_iter().map(|other| (other, likeness(other))).max_by(|a, b| a.1.total_cmp(&b.1));
    best.map(|(other, likeness)| (other, likeness >= 0.65))
}

/// "did you mean `x`?", or else the whole choice.
pub(super) fn suggest(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some((near, true)) => format!("did you mean `{near}`?"),
        _ => format!("choose from: {}", known.join(", ")),
    }
}
