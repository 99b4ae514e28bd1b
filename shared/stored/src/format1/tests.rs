//! Released data must come back from the working types with every name and value that it had.

use serde_json::{Value as Json, json};
use strandline_data::ValueType;
use strandline_model::objects::Chosen;
use strandline_model::{
    Chunk, ColumnChange, Job, Object, ObjectPhase, Open, Pending, Phase, Predicate, Run, Step, StoredStatus,
    TableRecord, TaskState, Work,
};

use crate::Stored;

const STATE: &str = include_str!("../../../../tests/e2e/fixtures/format-1/state.sql");
const TARGET: &str = include_str!("../../../../tests/e2e/fixtures/format-1/target.sql");

type Check = fn(&Json);

/// Fields that were added since may be there too.
fn has_all_of(new: &Json, old: &Json) -> bool {
    match (new, old) {
        (Json::Object(new), Json::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| has_all_of(new, old)))
        }
        (Json::Array(new), Json::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| has_all_of(new, old))
        }
        _ => new == old,
    }
}

fn survives<T: Stored>(stored: &Json) {
    let again = T::decode("a fixture", &stored.to_string()).unwrap().encode().unwrap();
    assert!(has_all_of(&serde_json::from_str(&again).unwrap(), stored), "{stored} became {again}");
}

/// Each line of a dump that holds a stored value, and the value.
fn values(dump: &str) -> impl Iterator<Item = (&str, Json)> {
    dump.lines().filter_map(|line| {
        let text = line[line.find(r#"{"format":1"#)?..].replace("''", "'");
        // A chunk never counted repairs, and no longer has the field.
        let text = if line.contains("#chunk#") { text.replace(r#""repaired":0,"#, "") } else { text };
        Some((line, serde_json::Deserializer::from_str(&text).into_iter().next()?.unwrap()))
    })
}

#[test]
fn released_state_and_records_keep_every_field() {
    let kinds: [(&str, &str, Check); 9] = [
        (STATE, "','run',", survives::<Run>),
        (STATE, "','task',", survives::<TaskState>),
        (STATE, "','roster',", survives::<Vec<Chosen>>),
        (STATE, "','object#0000", survives::<Object>),
        (STATE, "'task#main','object#", survives::<StoredStatus>),
        (STATE, "','~open#", survives::<Open>),
        (STATE, "#chunk#", survives::<Chunk>),
        (STATE, "#todo#", survives::<Pending>),
        (TARGET, r#""epoch""#, survives::<TableRecord>),
    ];
    for (dump, sign, check) in kinds {
        let found = values(dump).filter(|(line, _)| line.contains(sign)).map(|(_, stored)| check(&stored));
        assert!(found.count() > 0, "no item has {sign}");
    }
}

#[test]
fn variants_that_the_fixtures_lack_keep_their_names() {
    fn all<T: Stored>(bodies: Json) {
        survives::<Vec<T>>(&json!({"format": 1, "body": bodies}));
    }
    let (at, object) = ("2026-01-01T00:00:00Z", json!({"round": 0, "object": 1}));
    let column = json!({"name": "a", "kind": "bool", "native": null, "nullable": true});
    all::<Step>(json!(["advance", "resume", {"plan": object}, {"extract": [object, 2]}, {"seal": object},
        {"merge": [object, 2]}, {"finish": object}, {"commit": {"round": 1}}]));
    all::<Work>(json!(["full", {"period": {"start": at, "end": at}}, {"backfill": {"from": at}},
        {"backfill": {"offset_days": 7}}, {"verify": {"repair": true}}]));
    all::<Phase>(json!(["queued", "opening", {"waiting": {"until": at}}]));
    all::<ObjectPhase>(json!([{"closing": {"skips_target": true}}]));
    all::<Job>(json!([{"forward": 1}, {"checksum": 1}, {"reread": 1}, {"top_up": 1}, {"departed": 1},
        {"count": {"share": 0, "shares": 1}}, {"recheck": [["k"]]}, {"retry": [["k"]]}]));
    all::<Predicate>(
        json!([{"all": [{"below": [column, "5"]}, {"any": [{"is_null": column}, {"written": "x"}]}]}]),
    );
    all::<ColumnChange>(json!([{"add": column}, {"widen": column}, {"drop": "a"}, {"allow_null": "a"}]));
    all::<ValueType>(
        json!(["int16", "int32", "u_int64", "float32", "float64", "json", "bytes", "uuid", "date",
        {"decimal": {"size": [9, 2]}}, {"time": {"digits": 0}}, {"timestamp_tz": {"digits": 6}},
        {"duration": {"digits": 6}}, {"array": {"text": {"length": 3}}}]),
    );
}
