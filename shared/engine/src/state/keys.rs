//! Numbers are padded, so that keys sort as the numbers do. A plural names the prefix of its singular.

use strandline_model::data::digest::long_hash;

use super::chunk::{Duty, Todo};
use crate::message::Turn;
use crate::ports::Key;

pub fn task(task: &str) -> Key {
    Key::new(format!("task#{task}"), "task")
}

pub fn statuses(task: &str) -> Key {
    Key::new(format!("task#{task}"), "object#")
}

pub fn status(task: &str, object: &str) -> Key {
    under(statuses(task), long_hash(object))
}

pub fn once(task: &str, idempotency_key: &str) -> Key {
    Key::new(format!("task#{task}"), format!("once#{}", long_hash(idempotency_key)))
}

pub fn history(task: &str, run: &str) -> Key {
    Key::new(format!("history#{task}"), run)
}

/// Every run that has not ended, as it was asked for, for the sweep. The empty id is the prefix.
pub fn live(run: &str) -> Key {
    Key::new("live", run)
}

fn of_run(run: &str, sort: impl Into<String>) -> Key {
    Key::new(format!("run#{run}"), sort)
}

pub fn run(run: &str) -> Key {
    of_run(run, "run")
}

pub fn roster(run: &str) -> Key {
    of_run(run, "roster")
}

pub fn objects(run: &str) -> Key {
    of_run(run, "object#")
}

pub fn object(run: &str, object: u32) -> Key {
    under(objects(run), format!("{object:06}"))
}

/// Markers and slots, which go when the run ends.
pub fn scratch(run: &str) -> Key {
    of_run(run, "~")
}

/// Objects of a round that are not done yet.
pub fn opens(run: &str, round: u32) -> Key {
    under(scratch(run), format!("open#{round}#"))
}

pub fn open(run: &str, turn: Turn) -> Key {
    under(opens(run, turn.round), format!("{:06}", turn.object))
}

/// Objects that are staged, and wait for the others under `commit_interval: run`.
pub fn helds(run: &str, round: u32) -> Key {
    under(scratch(run), format!("held#{round}#"))
}

pub fn held(run: &str, turn: Turn) -> Key {
    under(helds(run, turn.round), format!("{:06}", turn.object))
}

pub fn slots(run: &str) -> Key {
    under(scratch(run), "slot#")
}

pub fn slot(run: &str, slot: u32) -> Key {
    under(slots(run), slot.to_string())
}

/// All that one planning attempt wrote for an object. The empty attempt covers every attempt.
pub fn work(run: &str, turn: Turn, attempt: &str) -> Key {
    Key::new(format!("work#{run}#{}#{}", turn.round, turn.object), attempt)
}

pub fn chunks(work: &Key) -> Key {
    under(work.clone(), "#chunk#")
}

pub fn chunk(work: &Key, chunk: u32) -> Key {
    under(chunks(work), format!("{chunk:06}"))
}

pub fn todos(work: &Key) -> Key {
    under(work.clone(), "#todo#")
}

pub fn todo(work: &Key, duty: Duty, chunk: u32) -> (Key, Todo) {
    (under(todos(work), format!("{}#{chunk:06}", duty as u8)), Todo { duty, chunk })
}

/// The stage's folder for one object in one round.
pub fn folder(run: &str, turn: Turn) -> String {
    format!("{run}/{}-{}", turn.round, turn.object)
}

fn under(mut prefix: Key, rest: impl AsRef<str>) -> Key {
    prefix.sort.push_str(rest.as_ref());
    prefix
}
