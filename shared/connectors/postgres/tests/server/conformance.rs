//! The shared suites.

use strandline_conformance::{DatabaseFixture, FilledByTarget, source_suite, target_suite};

use crate::{Fixture, fresh};

target_suite!(target, {
    let Fixture { postgres, database } = fresh()?;
    DatabaseFixture { target: postgres.target(), database }
});
source_suite!(source, {
    let Fixture { postgres, database } = fresh()?;
    FilledByTarget { source: postgres.source(), target: postgres.target(), guard: database }
});
