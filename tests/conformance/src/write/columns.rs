//! Types, names and changes of shape.

use anyhow::Result;
use strandline_data::ValueType;
use strandline_model::ColumnChange;

use super::*;

/// A column of each plain kind, with a value at its edge.
fn edges() -> (Vec<Column>, Vec<&'static str>) {
    let edges = [
        ("id", ValueType::Int64, "9007199254740993"),
        ("flag", ValueType::Bool, "true"),
        ("small", ValueType::Int16, "-32768"),
        ("huge", ValueType::UInt64, "18446744073709551615"),
        ("ratio", ValueType::Float64, "0.30000000000000004"),
        ("amount", ValueType::Decimal { size: Some((38, 10)) }, "9999999999999999999999999999.9999999999"),
        ("words", ValueType::TEXT, "a,\"b\"\r\n\\N 🌊\\"),
        ("short", ValueType::Text { length: Some(4) }, "Köln"),
        ("uid", ValueType::Uuid, "123e4567-e89b-12d3-a456-426614174000"),
        ("day", ValueType::Date, "9999-12-31"),
        ("clock", ValueType::Time { digits: 6 }, "23:59:59.999999"),
        ("wall", ValueType::TIMESTAMP, "2024-03-10T02:30:00.031153"),
        ("moment", ValueType::TIMESTAMP_TZ, "2024-03-10T10:30:00.031153Z"),
    ];
    edges.into_iter().map(|(name, kind, value)| (Column::new(name, kind), value)).unzip()
}

pub async fn new_table_has_the_columns_that_stores_names(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    let (claim, _) = run(fixture, items().columns(&edges().0).merge().soft_deletes(), &[]).await?;
    let shape = |column: &Column| (column.name.clone(), column.kind.clone(), column.nullable);
    let stored = |column: &Column| shape(&target.stores(column, claim.key.contains(&column.name)));
    let state = target.inspect(&claim.table).await?;
    assert_eq!(
        state.columns.iter().map(shape).collect::<Vec<_>>(),
        claim.table_columns().iter().map(stored).collect::<Vec<_>>()
    );
    assert!(state.exists && !state.has_rows);
    Ok(())
}

pub async fn values_come_back_exact_by_both_paths(fixture: &impl TargetFixture) -> Result<()> {
    let (columns, values) = edges();
    let lines = [&format!("1{}", "|NULL".repeat(columns.len() - 1)), &*values.join("|")];
    let expected = rows::lines(&rows::parse(&columns, &lines)?, &columns)?;
    for plan in [ClaimBuilder::new("whole").columns(&columns), items().merge().columns(&columns)] {
        let (claim, _) = run(fixture, plan.clone(), &lines).await?;
        assert_eq!(contents(fixture, &claim, &columns).await?, expected);
        assert_eq!(run(fixture, plan.merge(), &lines).await?.1.unchanged, 2);
    }
    Ok(())
}

pub async fn names_stay_text(fixture: &impl TargetFixture) -> Result<()> {
    let columns =
        ["select", "a \"b\" `c`.d", "; drop table x --?"].map(|name| Column::new(name, ValueType::Int64));
    let plan = ClaimBuilder::new("It's \"my\" `table`; --").columns(&columns).key(&["select"]);
    run(fixture, plan.clone(), &["1|2|3"]).await?;
    let (claim, _) = run(fixture, plan.merge(), &["1|2|4"]).await?;
    assert_eq!(contents(fixture, &claim, &columns).await?, ["1|2|4"]);
    Ok(())
}

pub async fn column_changes_are_made_once_when_claiming(fixture: &impl TargetFixture) -> Result<()> {
    let target = fixture.target();
    let (id, size, added) = (
        Column::new("id", ValueType::Int64),
        Column::new("size", ValueType::Int64),
        Column::new("added", ValueType::TEXT),
    );
    let before =
        [id.clone(), Column::new("size", ValueType::Int16), added.renamed("kept"), added.renamed("dropped")];
    run(fixture, items().merge().columns(&before), &["1|7|k|d"]).await?;
    let plan = items()
        .merge()
        .columns(&[id, size.clone(), added.clone()])
        .change(ColumnChange::Add(added))
        .change(ColumnChange::Widen(size))
        .change(ColumnChange::Drop("dropped".to_owned()))
        .change(ColumnChange::AllowNull("kept".to_owned()));
    let claim = claimed(fixture, plan).await?;
    target.claim(&claim).await?;
    let names = ["id", "size", "kept", "added"];
    assert_eq!(
        target.inspect(&claim.table).await?.columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
        names
    );
    deliver(&*target, &claim, vec![whole(&claim, "b0", &["1|8|new", "2|5000000000|new"])?]).await?;
    assert_eq!(seen(fixture, &claim, &names).await?, ["1|8|k|new", "2|5000000000|NULL|new"]);
    Ok(())
}
