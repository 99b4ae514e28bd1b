"""Times contenders in turns, and checks every result."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from pathlib import Path
from statistics import median

import duckdb
from databases import Fingerprint, Postgres, differences
from measure import Failed, Pipeline, Sample, measure


@dataclass
class Contender:
    name: str
    folder: Path
    # Untimed. It readies the target and gives what to time.
    prepare: Callable[[], Pipeline]
    fingerprint: Callable[[], Fingerprint]


@dataclass
class Result:
    name: str
    samples: list[Sample] = field(default_factory=list)
    # The columns or tables that did not equal the source's, in any turn.
    differs: list[str] = field(default_factory=list)
    error: str | None = None
    bytes_moved: int | None = None

    def median(self) -> Sample:
        return Sample(*map(median, zip(*map(astuple, self.samples), strict=True)))


def empty_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "out").mkdir(parents=True)
    return folder


def compete(contenders: list[Contender], repeats: int, expect: Callable[[], Fingerprint]) -> list[Result]:
    """Each turn runs every contender once, so that a drift in the machine's speed meets them all.
    `expect` starts a turn, and may change the source."""
    results = [Result(contender.name) for contender in contenders]
    for _ in range(repeats):
        expected = expect()
        for contender, result in zip(contenders, results, strict=True):
            if result.error is None:
                take_turn(contender, result, expected)
    return results


def take_turn(contender: Contender, result: Result, expected: Fingerprint) -> None:
    try:
        pipeline = contender.prepare()
        # So that nobody pays for flushing what the one before wrote.
        Postgres("postgres").ask("CHECKPOINT")
        result.samples.append(measure(pipeline, contender.folder))
        result.differs = sorted({*result.differs, *differences(expected, contender.fingerprint())})
        print(f"  {result.name}: {result.samples[-1].wall_seconds:.2f} s", file=sys.stderr)
    except (Failed, duckdb.Error) as error:
        result.error = str(error)
        print(f"  {result.name} failed: {error}", file=sys.stderr)
