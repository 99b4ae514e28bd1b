//! Keeps a column that `exclude` withheld from coming back under another name.

use std::collections::BTreeSet;

use strandline_data::{Fault, Result};

use super::spec::{Spec, find};
use crate::mapping::exclude::Exclusions;
use crate::objects::is_pattern;
use crate::query::Described;
use crate::record::{Checkpoint, Withheld};
use crate::settings::ObjectOptions;

/// What to remember, unless a column that is about to be copied may be a withheld one.
///
/// `stored` is the target's record even where the table is re-created, as a reset releases no column.
pub fn review(
    spec: &Spec,
    options: &ObjectOptions,
    object: &Described,
    stored: Option<&Checkpoint>,
) -> Result<Withheld> {
    let exclusions = Exclusions::new(options, object);
    let mapped = stored.map_or(&[][..], |checkpoint| &checkpoint.columns);
    let remembered = stored.and_then(|checkpoint| checkpoint.withheld.clone());
    let is_unrecorded = remembered.is_none() && !mapped.is_empty();
    let before = remembered.unwrap_or_default();
    let is_gone = |name: &&String| !exclusions.has(name) && exclusions.withholds(name);
    let seen =
        mapped.iter().map(|column| &column.source.name).chain(before.present.keys()).chain(&before.missing);
    let positions = object.columns.iter().map(|column| column.name.clone()).zip(0..);
    let mut now = Withheld {
        present: positions.filter(|(name, _)| exclusions.withholds(name)).collect(),
        missing: seen.filter(is_gone).filter(|name| !before.replaced.contains(*name)).cloned().collect(),
        replaced: before.replaced.iter().filter(is_gone).cloned().collect(),
    };
    let is_new = |name: &&String| {
        !before.present.contains_key(*name)
            && mapped.iter().all(|column| column.has_left || column.source.name != **name)
    };

    let newcomers = spec.columns.iter().map(|column| &column.name).filter(is_new);
    let doubtful: Vec<&String> =
        newcomers.filter(|name| options.columns.is_none() && !exclusions.releases(name)).collect();
    // A record from before withheld columns were noted cannot tell which of the config's the table had.
    let unrecorded = exclusions.unmatched().filter(|item| is_unrecorded && exclusions.withholds(item));
    let lost: BTreeSet<&str> = now.missing.iter().map(String::as_str).chain(unrecorded).collect();
    if !lost.is_empty() && !doubtful.is_empty() {
        return Err(may_be_renamed(object, lost, &doubtful));
    }
    if let Some((old, new)) = displaced(&before, &now, object).find(|(_, new)| doubtful.contains(new)) {
        return Err(may_be_renamed(object, [old], &[new]));
    }

    let successors =
        now.present.keys().filter(is_new).filter(|new| exclusions.succeeds(new, &now.missing)).count();
    if !is_unrecorded && successors >= now.missing.len() {
        now.replaced.append(&mut now.missing);
    }
    if !spec.by_pattern {
        refuse_misspelt(&exclusions, object, &now)?;
    }
    Ok(now)
}

/// Each withheld name that has moved towards the end, and the column in its old position. A renamed column
/// keeps its position, also when its name is given to a new one.
fn displaced<'a>(
    before: &'a Withheld,
    now: &'a Withheld,
    object: &'a Described,
) -> impl Iterator<Item = (&'a str, &'a String)> {
    let moved = before.present.iter().filter(|(name, old)| now.present.get(*name) > Some(old));
    moved.map(|(name, old)| (name.as_str(), &object.columns[*old].name))
}

/// A misspelt name would copy the very column that was to be kept out.
fn refuse_misspelt(exclusions: &Exclusions<'_>, object: &Described, withheld: &Withheld) -> Result<()> {
    let was_there =
        |item| withheld.missing.union(&withheld.replaced).any(|name| exclusions.means(item, name));
    exclusions
        .unmatched()
        .filter(|item| exclusions.is_own(item) && !is_pattern(item) && !was_there(item))
        .try_for_each(|item| find(object, item, "exclude").map(drop))
        .map_err(|fault| Fault { remedy: format!("correct it or take it off; {}", fault.remedy), ..fault })
}

fn may_be_renamed<'a>(object: &Described, old: impl IntoIterator<Item = &'a str>, new: &[&String]) -> Fault {
    let old = old.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let list =
        |spell: &dyn Fn(&str) -> String| new.iter().map(|name| spell(name)).collect::<Vec<_>>().join(", ");
    Fault::permanent(
        format!(
            "{} has gained {}, which may be a new name for {old}, which `exclude` withholds",
            object.name,
            list(&|name| format!("`{name}`"))
        ),
        format!(
            "add each new column to the `exclude` of the object or its pattern: `exclude: [{}]` keeps it out, and `exclude: [{}]` copies it",
            list(&|name| format!("{name:?}")),
            list(&|name| format!("{:?}", format!("!{name}")))
        ),
    )
}
