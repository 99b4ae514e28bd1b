use strandline_model::Status;
use strandline_simulation::scale::{Assumptions, Usage, load};

fn usage(rows: u64) -> Usage {
    let rate = 1_000_000;
    let assumptions = Assumptions {
        rows,
        workers: 20,
        connection_rate: rate,
        source_rate: rate,
        target_rate: rate,
        index_rate: rate,
    };
    let usage = load(assumptions).unwrap();
    assert_eq!(usage.status, Status::Succeeded);
    usage
}

#[test]
fn requests_grow_linearly_with_chunks_and_no_item_is_written_by_each() {
    let (small, large) = (usage(10_000_000), usage(80_000_000));
    assert_eq!((small.chunks, large.chunks), (100, 800));
    let counts = |usage: &Usage| {
        [
            usage.invocations,
            usage.state_requests,
            usage.read_units,
            usage.write_units,
            usage.queue_requests,
            usage.stage_writes,
            usage.stage_gets,
        ]
    };
    for (few, many) in counts(&small).into_iter().zip(counts(&large)) {
        assert!(few > 0 && many <= few * 9, "{small}\n{large}");
    }
    assert!(large.most_writes_of_one_item() <= small.most_writes_of_one_item().max(20), "{small}\n{large}");
}
