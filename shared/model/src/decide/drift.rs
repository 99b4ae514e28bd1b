//! Schema drift: how the target's columns follow the source's.

pub mod withheld;

use super::fit::{holds, spelt_alike};
use super::names::column_names;
use super::spec::Spec;
use crate::claim::{ColumnChange, TargetTraits, own_columns};
use crate::config::{Load, Names, ObjectOptions};
use crate::record::{MappedColumn, Memory};
use crate::schema::{Column, Kind, System};
use crate::{Fault, Result};

pub struct Shapes<'a> {
    pub spec: &'a Spec,
    pub options: &'a ObjectOptions,
    pub style: Names,
    pub traits: TargetTraits,
    /// Empty for a table that is new to us, or to be re-created.
    pub known: &'a Memory,
    /// The table's columns. Empty for files, and for a table that is to be created.
    pub actual: &'a [Column],
    /// `Target::stores`.
    pub stores: &'a (dyn Fn(&Column, bool) -> Column + Sync),
}

#[derive(Debug, Default)]
pub struct Drift {
    /// The spec's columns in its order, then those that are kept although they left.
    pub columns: Vec<MappedColumn>,
    pub changes: Vec<ColumnChange>,
    /// Target names of columns whose values old rows lack.
    pub unfilled: Vec<String>,
    /// From [`withheld::review`].
    pub withheld: Option<withheld::Withheld>,
    /// The changes, for people.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Drift {
    /// For a comparison, which changes no column and leaves out those that no run has filled yet.
    pub fn none(spec: &Spec, known: &Memory) -> Self {
        let filled = |column: &Column| {
            let mapped =
                known.columns.iter().find(|mapped| mapped.source.name == column.name && !mapped.has_left)?;
            (!known.unfilled.contains(&mapped.target))
                .then(|| MappedColumn { source: column.clone(), ..mapped.clone() })
        };
        Self { columns: spec.columns.iter().filter_map(filled).collect(), ..Self::default() }
    }
}

pub fn reconcile(shapes: &Shapes<'_>) -> Result<Drift> {
    let own = own_columns(shapes.spec.marks_deletes(), shapes.spec.load == Load::Changes);
    let mut drift = Drift { columns: map_names(shapes, &own), ..Drift::default() };
    for mapped in drift.columns.clone() {
        follow(shapes, &mapped, &mut drift)?;
    }
    for gone in shapes
        .known
        .columns
        .iter()
        .filter(|known| shapes.spec.columns.iter().all(|column| column.name != known.source.name))
    {
        let_go(shapes, gone, &mut drift)?;
    }
    let is_absent = |column: &Column| !shapes.actual.is_empty() && shapes.actual(&column.name).is_none();
    drift.changes.extend(own.into_iter().filter(is_absent).map(ColumnChange::Add));
    Ok(drift)
}

impl Shapes<'_> {
    fn known(&self, source_name: &str) -> Option<&MappedColumn> {
        self.known.columns.iter().find(|known| known.source.name == source_name)
    }

    fn actual(&self, name: &str) -> Option<&Column> {
        self.actual.iter().find(|column| {
            column.name == name || (self.traits.names_ignore_case && column.name.eq_ignore_ascii_case(name))
        })
    }

    fn is_adopting(&self) -> bool {
        self.known.columns.is_empty()
    }
}

fn map_names(shapes: &Shapes<'_>, own: &[Column]) -> Vec<MappedColumn> {
    let new: Vec<&str> = shapes
        .spec
        .columns
        .iter()
        .map(|column| column.name.as_str())
        .filter(|name| shapes.known(name).is_none())
        .collect();
    let taken: Vec<&str> = shapes
        .known
        .columns
        .iter()
        .map(|known| known.target.as_str())
        .chain(own.iter().map(|column| column.name.as_str()))
        .collect();
    let names = column_names(&new, &taken, shapes.style, shapes.traits);
    // A table that the user made may spell a column in another letter case.
    let as_made = |name: &String| {
        let alike = |other: &str| other.eq_ignore_ascii_case(name);
        let is_clear = shapes.is_adopting() && names.iter().filter(|other| alike(other)).count() == 1;
        let made = shapes.actual(name).or_else(|| shapes.actual.iter().find(|column| alike(&column.name)));
        made.filter(|_| is_clear).map_or(name, |column| &column.name).clone()
    };
    let mut fresh = names.iter().map(as_made);
    let mapped = |column: &Column| {
        let target = shapes.known(&column.name).map(|known| known.target.clone()).or_else(|| fresh.next())?;
        Some(MappedColumn { source: column.clone(), target, has_left: false })
    };
    shapes.spec.columns.iter().filter_map(mapped).collect()
}

fn follow(shapes: &Shapes<'_>, mapped: &MappedColumn, drift: &mut Drift) -> Result<()> {
    let (name, column) = (&mapped.target, mapped.source.renamed(&mapped.target));
    let known = shapes.known(&mapped.source.name);
    let mut is_stale =
        known.is_none_or(|known| known.has_left || !spelt_alike(&known.source.kind, &column.kind));
    if known.is_some_and(|known| !spelt_alike(&known.source.kind, &column.kind))
        && shapes.known.identity.contains(name)
    {
        return Err(identity_lost(name, "changed its type"));
    }
    match (known, shapes.actual(name)) {
        (None, Some(_)) if !shapes.is_adopting() => {
            let cause = format!(
                "the source has a new column `{name}`, and the target has one of that name that Strandline did not add"
            );
            return Err(Fault::permanent(
                cause,
                "rename or drop the target's column, or `exclude` the source's",
            ));
        }
        (_, None) if !shapes.actual.is_empty() => {
            drift.notes.push(format!("added column `{name}` ({})", column.type_name()));
            drift.changes.push(ColumnChange::Add(Column { nullable: true, ..column }));
            is_stale = true;
        }
        (Some(known), Some(actual))
            if (&known.source.kind, &known.source.native) != (&column.kind, &column.native) =>
        {
            retype(shapes, &mapped.source, column, actual, drift)?;
        }
        _ => {}
    }
    if (is_stale && !shapes.is_adopting()) || shapes.known.unfilled.contains(name) {
        drift.unfilled.push(name.clone());
    }
    Ok(())
}

fn retype(
    shapes: &Shapes<'_>,
    source: &Column,
    column: Column,
    actual: &Column,
    drift: &mut Drift,
) -> Result<()> {
    let wanted = (shapes.stores)(&column, shapes.spec.key.contains(source));
    // Only names tell apart the types that travel as text, such as `inet`, and MySQL's smaller integers.
    let is_named_apart = |wide: &Column, narrow: &Column| match shapes.traits.system {
        System::Sqlite => false,
        System::Mysql if wide.kind.is_integer() => wide.kind == narrow.kind,
        _ => wide.kind == Kind::TEXT,
    };
    let is_plain =
        |wide: &Column| wide.native == (shapes.stores)(&Column::new("", wide.kind.clone()), false).native;
    let takes = |wide: &Column, narrow: &Column| {
        holds(&wide.kind, &narrow.kind)
            && (!is_named_apart(wide, narrow) || wide.native == narrow.native || is_plain(wide))
    };
    if takes(actual, &wanted) {
        return Ok(());
    }
    let (name, old, new) = (&column.name, actual.type_name(), wanted.type_name());
    let can_widen = takes(&wanted, actual);
    if can_widen && shapes.options.alter_columns {
        drift.notes.push(format!("widened column `{name}` from {old} to {new}"));
        drift.changes.push(ColumnChange::Widen(column));
        return Ok(());
    }
    let remedy = if can_widen {
        "set `alter_columns: true` to widen it, or run `strandline reset` to re-create the table"
    } else {
        "`alter_columns: true` widens only where nothing is lost, so run `strandline reset` to re-create the table"
    };
    Err(Fault::permanent(
        format!(
            "column `{name}` is now {} in the source, which the target's {old} does not hold",
            source.type_name()
        ),
        remedy,
    ))
}

fn let_go(shapes: &Shapes<'_>, gone: &MappedColumn, drift: &mut Drift) -> Result<()> {
    let name = &gone.target;
    if shapes.known.identity.contains(name) {
        return Err(identity_lost(name, "is no longer read"));
    }
    let Some(actual) = shapes.actual(name) else { return Ok(()) };
    if shapes.options.drop_removed_columns {
        drift.notes.push(format!("dropped column `{name}`"));
        drift.changes.push(ColumnChange::Drop(name.clone()));
        return Ok(());
    }
    drift.warnings.push(format!(
        "column `{name}` is no longer read from the source, and is kept; `removed_columns: drop` drops it"
    ));
    drift.changes.extend((!actual.nullable).then(|| ColumnChange::AllowNull(name.clone())));
    drift.columns.push(MappedColumn { has_left: true, ..gone.clone() });
    Ok(())
}

fn identity_lost(name: &str, what: &str) -> Fault {
    Fault::permanent(
        format!("column `{name}` {what}, and it is needed to tell which rows were already delivered"),
        "set a new `target_table` to keep this archive, or run `strandline reset` to start it again",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::names::TRAITS;
    use crate::decide::spec::{orders, settle};

    /// The table was loaded with `note` as `before`, and the source now has `after` in its place.
    fn drift(before: Option<Kind>, after: Option<Kind>, users_own: bool, options: ObjectOptions) -> String {
        let with = |kind: Option<Kind>| {
            orders()
                .columns
                .into_iter()
                .take(1)
                .chain(kind.map(|kind| Column::new("note", kind)))
                .collect::<Vec<_>>()
        };
        let map =
            |column: Column| MappedColumn { target: column.name.clone(), source: column, has_left: false };
        let known =
            Memory { columns: with(before.clone()).into_iter().map(map).collect(), ..Memory::default() };
        let actual = with(if users_own { Some(Kind::Bool) } else { before });
        let object = crate::query::Described { columns: with(after), ..orders() };
        let spec = settle(&options, false, &object, TRAITS.system).unwrap();
        let shapes = Shapes {
            spec: &spec,
            options: &options,
            style: Names::Source,
            traits: TRAITS,
            known: &known,
            actual: &actual,
            stores: &|column, _| column.clone(),
        };
        reconcile(&shapes).map_or_else(
            |fault| fault.to_string(),
            |drift| format!("{:?} {:?} {:?}", drift.notes, drift.unfilled, drift.warnings),
        )
    }

    #[test]
    fn each_kind_of_drift_has_its_answer() {
        let plain = ObjectOptions::default;
        let (alter, drop) = (
            || ObjectOptions { alter_columns: true, ..plain() },
            ObjectOptions { drop_removed_columns: true, ..plain() },
        );
        let (int, long) = (|| Some(Kind::Int32), || Some(Kind::Int64));
        let table = [
            (int(), int(), false, plain(), "[] [] []"),
            (None, int(), false, plain(), r#"["added column `note` (integer)"] ["note"]"#),
            (None, int(), true, plain(), "Strandline did not add"),
            (None, None, true, drop.clone(), "[] [] []"),
            (int(), None, false, plain(), "is kept"),
            (int(), None, false, drop, "dropped column `note`"),
            (long(), int(), false, plain(), "[] [] []"),
            (
                int(),
                long(),
                false,
                plain(),
                "now bigint in the source, which the target's integer does not hold; set `alter_columns: true`",
            ),
            (int(), long(), false, alter(), "widened column `note` from integer to bigint"),
            (int(), Some(Kind::Date), false, alter(), "so run `strandline reset`"),
        ];
        for (before, after, users_own, options, expected) in table {
            let found = drift(before, after, users_own, options);
            assert!(found.contains(expected), "{found} lacks {expected}");
        }
    }
}
