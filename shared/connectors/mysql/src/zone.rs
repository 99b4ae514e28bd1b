//! Names the server's time zone, which may be only an offset or `SYSTEM`.

use chrono::{Offset, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
use strandline_data::Instant;

/// Moments of the past two years, close enough to tell one rule of summer time from another.
pub fn samples(now: Instant) -> Vec<Instant> {
    (0..104).map(|weeks| now - TimeDelta::weeks(weeks)).collect()
}

/// The zone of that name, or else one that has the server's offsets, in seconds, at the samples.
pub fn find(name: &str, offsets: &[(Instant, i32)]) -> Option<Tz> {
    let agrees = |zone: &Tz| {
        offsets.iter().all(|(at, offset)| {
            zone.offset_from_utc_datetime(&at.naive_utc()).fix().local_minus_utc() == *offset
        })
    };
    let fixed = TZ_VARIANTS.into_iter().filter(|zone| zone.name().starts_with("Etc/"));
    name.parse().ok().or_else(|| [Tz::UTC].into_iter().chain(fixed).chain(TZ_VARIANTS).find(agrees))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_is_found_by_its_offsets() {
        let offsets = |zone: Tz| -> Vec<_> {
            let offset = |at: Instant| (at, at.with_timezone(&zone).offset().fix().local_minus_utc());
            samples("2024-06-01T00:00:00Z".parse().unwrap()).into_iter().map(offset).collect()
        };
        assert_eq!(find("SYSTEM", &offsets(Tz::UTC)), Some(Tz::UTC));
        assert_eq!(find("-08:00", &offsets(Tz::Etc__GMTPlus8)), Some(Tz::Etc__GMTPlus8));
        for zone in [Tz::America__Los_Angeles, Tz::Asia__Kolkata, Tz::Europe__Berlin] {
            assert_eq!(offsets(find("SYSTEM", &offsets(zone)).unwrap()), offsets(zone));
        }
    }
}
