use strandline_config::{parse_duration, parse_instant};
use strandline_model::{CommitInterval, Lookback};

use crate::{EVERY_KEY, object, parse, task};

#[test]
fn file_reads_the_same_however_it_is_saved() {
    let clean = parse(EVERY_KEY).unwrap();
    let saved = [
        format!("\u{feff}{EVERY_KEY}"),
        EVERY_KEY.replace('\n', "\r\n"),
        EVERY_KEY.replace('\n', "\r"),
        EVERY_KEY.replace('\n', "  \n\n"),
        EVERY_KEY.replace('\n', " # née\n"),
        EVERY_KEY.trim_end().to_owned(),
        format!("---\n{EVERY_KEY}---\n"),
    ];
    for text in saved {
        let config = parse(&text).unwrap();
        assert_eq!((&config.tasks, &config.connections), (&clean.tasks, &clean.connections));
    }
}

#[test]
fn our_own_words_take_any_letter_case() {
    assert_eq!(
        object(
            "Load: UPSERT, PrimaryKey: Id, on-bad-row: Quarantine, alter_columns: 'Yes', cursor_timezone: utc"
        ),
        object(
            "load: upsert, primary_key: [Id], on_bad_row: quarantine, alter_columns: true, cursor_timezone: UTC"
        ),
    );
}

#[test]
fn numbers_may_be_quoted_or_grouped() {
    for rows in ["50000", "'50000'", "50_000", "50,000", "50 000"] {
        assert_eq!(
            task(&format!("objects: t\ncommit_interval: {rows}")).commit_interval,
            CommitInterval::Rows(50_000)
        );
    }
    assert_eq!(object("lookback: '100'").lookback, Some(Lookback::Bare(100)));
    assert_eq!(object("max_deletes: 20").max_deletes_percent, Some(20.0));
}

#[test]
fn durations_are_read_or_refused() {
    let read = [
        ("90", 90_000),
        ("90s", 90_000),
        ("5 min", 300_000),
        ("1h30m", 5_400_000),
        ("1.5H", 5_400_000),
        ("2 Days", 172_800_000),
        ("200ms", 200),
        ("0", 0),
    ];
    for (text, millis) in read {
        assert_eq!(parse_duration(text).map(|span| span.as_millis()), Ok(millis), "{text}");
    }
    for text in ["", "m", "-5m", "1M", "1 month", "1h30", "1,5h", "1e9", "99999999999999999999999d", "inf"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn dates_with_one_meaning_are_read() {
    let day = [
        "2025-01-31",
        "2025/1/31",
        "2025.01.31",
        "20250131",
        "31/01/2025",
        "1/31/2025",
        "31.1.2025",
        "31 Jan 2025",
        "31-JAN-2025",
        "January 31, 2025",
    ];
    for text in day {
        assert_eq!(parse_instant(text), Ok("2025-01-31T00:00:00Z".parse().unwrap()), "{text}");
    }
    let instant = [
        "2025-01-31T08:30:00.000Z",
        "2025-01-31 8:30",
        "2025-01-31 08:30:00 UTC",
        "2025-01-31T09:30:00+01:00",
        "31 Jan 2025 03:30 -0500",
    ];
    for text in instant {
        assert_eq!(parse_instant(text), Ok("2025-01-31T08:30:00Z".parse().unwrap()), "{text}");
    }
    assert_eq!(parse_instant("03/03/2025"), parse_instant("2025-03-03"));
}

#[test]
fn dates_with_two_meanings_or_none_are_refused() {
    assert_eq!(parse_instant("01/02/2025").unwrap_err().remedy, "write 2025-02-01 or 2025-01-02");
    for text in [
        "",
        "2025",
        "45688",
        "1/31/25",
        "2025-02-30",
        "2025-01-31 25:00",
        "2025-01-31 08:00 EST",
        "yesterday",
    ] {
        assert!(parse_instant(text).is_err(), "{text}");
    }
}
