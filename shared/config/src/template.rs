//! A value that may hold references: `${NAME}`, `${file:path}` and `${secret:id#field}`. `$${` is a plain `${`.

use std::fmt;
use std::path::Path;

use strandline_data::{Fault, Result};

use crate::endpoint::Reference;

/// Shorter than any RSA key.
const PATH_BYTES_MAX: usize = 512;

#[derive(Clone, PartialEq)]
pub(super) enum Part {
    Literal(String),
    Reference(Reference),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Template(pub Vec<Part>);

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut template, mut rest) = (Self::default(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                template.push_literal(before);
                template.push_literal("${");
                rest = after;
                continue;
            }
            let (reference, after) = after
                .split_once('}')
                .and_then(|(inside, after)| Some((parse_reference(inside.trim())?, after)))
                .ok_or_else(|| {
                    let remedy = "write ${NAME}, ${file:path} or ${secret:id#field}, or $${ for a plain ${";
                    Fault::invalid("a reference cannot be read", remedy)
                })?;
            template.push_literal(before);
            template.0.push(Part::Reference(reference));
            rest = after;
        }
        template.push_literal(rest);
        Ok(template)
    }

    fn push_literal(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Part::Literal(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Part::Literal(text.to_owned())),
        }
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.0.iter().filter_map(|part| match part {
            Part::Reference(reference) => Some(reference),
            Part::Literal(_) => None,
        })
    }

    /// The whole text, if it has no reference.
    pub fn literal(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// The text with `mask` in place of each reference.
    pub fn masked(&self, mask: &str) -> String {
        self.0.iter().map(|part| if let Part::Literal(text) = part { text } else { mask }).collect()
    }

    /// For keys that take PEM text, where plain text that is not PEM names a file.
    pub fn read_path_as_file(&mut self) -> Result<()> {
        let Some(path) = self.literal().filter(|text| !text.contains("-----BEGIN")) else { return Ok(()) };
        // A path is shown in messages, which a key without its first line must not be.
        if path.len() > PATH_BYTES_MAX || path.contains('\n') {
            return Err(Fault::invalid(
                "a key or a certificate is neither PEM text nor a path",
                "write it whole, from its `-----BEGIN` line on, or name its file",
            ));
        }
        self.0 = vec![Part::Reference(Reference::File(path.into()))];
        Ok(())
    }

    pub fn root_files_at(&mut self, base_dir: &Path) {
        for part in &mut self.0 {
            if let Part::Reference(Reference::File(path)) = part {
                *path = base_dir.join(&path);
            }
        }
    }
}

fn parse_reference(inside: &str) -> Option<Reference> {
    let (kind, name) = inside.split_once(':').map_or(("env", inside), |(kind, name)| (kind, name.trim()));
    match kind.to_ascii_lowercase().as_str() {
        _ if name.is_empty() => None,
        "env" if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            Some(Reference::Env(name.into()))
        }
        "file" => Some(Reference::File(name.into())),
        "secret" => match name.split_once('#') {
            Some(("", _) | (_, "")) => None,
            Some((id, field)) => Some(Reference::Secret { id: id.into(), field: Some(field.into()) }),
            None => Some(Reference::Secret { id: name.into(), field: None }),
        },
        _ => None,
    }
}
