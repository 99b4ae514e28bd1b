"""Runs a pipeline of programs and measures it."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

Command = list[str]
Pipeline = list[Command]

# No telemetry, and a closed loopback port as the proxy so that no check for updates leaves the machine.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")},
    "DO_NOT_TRACK": "1",
    "INGESTR_DISABLE_TELEMETRY": "true",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "SLING_DISABLE_TELEMETRY": "true",
    "HTTP_PROXY": "http://127.0.0.1:9",
    "HTTPS_PROXY": "http://127.0.0.1:9",
    "PGCLIENTENCODING": "UTF8",
}


class Failed(Exception):
    """A program ended with an error."""


@dataclass(frozen=True)
class Sample:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def run(pipeline: Pipeline, folder: Path | None = None, status: int = 0) -> str:
    """Gives what the last program printed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        running: list[subprocess.Popen[bytes]] = []
        for command in pipeline:
            upstream = running[-1].stdout if running else None
            stdin = upstream or subprocess.DEVNULL
            stdout = output if command is pipeline[-1] else subprocess.PIPE
            running.append(
                subprocess.Popen(
                    command, stdin=stdin, stdout=stdout, stderr=errors, cwd=folder, env=ENVIRONMENT
                )
            )
            if upstream:
                upstream.close()
        statuses = [process.wait() for process in running]
        output.seek(0)
        errors.seek(0)
        if any(each != status for each in statuses):
            raise Failed(f"exit status {statuses}: {output.read()[-1000:]}{errors.read()[-2000:]}")
        return output.read().strip()


def measure(pipeline: Pipeline, folder: Path) -> Sample:
    """CPU and memory are summed over the programs. GNU time starts each, as a child of Python would
    inherit Python's own peak."""
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = [["time", "-a", "-o", usage.name, "-f", "%U %S %M", *command] for command in pipeline]
        started = time.perf_counter()
        run(timed, folder)
        wall_seconds = time.perf_counter() - started
        user, system, peak_kib = (
            sum(map(float, column)) for column in zip(*map(str.split, usage), strict=True)
        )
    return Sample(wall_seconds, user + system, peak_kib / 1024)
