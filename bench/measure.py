"""Runs processes, and notes their time and memory."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

CORES = len(os.sched_getaffinity(0))

# Some machines set these for an older OpenBLAS, and they slow a current one.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}


@dataclass
class Timing:
    """The rounds of one job by one program."""

    seconds: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    megabytes: float = 0.0

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def row(self) -> dict[str, float | None]:
        return {
            "seconds": self.median,
            "fastest": min(self.seconds),
            "slowest": max(self.seconds),
            "rounds": len(self.seconds),
            "peak_mb": self.megabytes,
            "error": statistics.fmean(self.errors) if self.errors else None,
        }


def run(command: Sequence[object], folder: Path, **variables: str) -> tuple[str, float]:
    """A command's standard output, and the seconds that it took."""
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=ENVIRONMENT | variables, capture_output=True
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr.decode()}")
    return done.stdout.decode(), time.perf_counter() - start


def run_watched(command: Sequence[object], folder: Path, **variables: str) -> tuple[str, float]:
    """A command's standard output and peak megabytes.

    GNU time reports the peak, since a child of ours would start out with our own.
    """
    with tempfile.NamedTemporaryFile("r") as peak:
        printed, _ = run(["time", "-f", "%M", "-o", peak.name, *command], folder, **variables)
        return printed, int(peak.read()) / 1024


def self_timed(command: Sequence[object], folder: Path, **variables: str) -> Timing:
    """Runs a program that prints its own rounds as JSON."""
    printed, megabytes = run_watched(command, folder, **variables)
    return Timing(**json.loads(printed.splitlines()[-1]), megabytes=megabytes)


def processes(sor: Path, lines: Iterable[str], folder: Path, rounds: int) -> Timing:
    """Times some commands of sor as whole processes, after a round that notes their memory."""
    commands = [[sor, "--quiet", *shlex.split(line)] for line in lines]
    timing = Timing(megabytes=max(run_watched(command, folder)[1] for command in commands))
    for _ in range(rounds):
        timing.seconds.append(sum(run(command, folder)[1] for command in commands))
    return timing


def duration(seconds: float) -> str:
    units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (0.0, "ns")]
    size, unit = next((size, unit) for size, unit in units if seconds >= size)
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [" | ".join(map(str, cells)) for cells in [header, *rows]]
    lines = [f"| {line} |" for line in lines]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:], "", ""])


def esn_spec(units: int, connectivity: float, **settings: object) -> str:
    usual = {"leak": 0.3, "input_scaling": 2.0, "spectral_radius": 0.9}
    keys = {"units": units, "connectivity": connectivity} | usual | settings
    layer = "".join(f"{key} = {value!r}\n" for key, value in keys.items())
    readout = "[readout]\ninput = false\nwashout = 100\nridge = 1e-4\n"
    return f"standardize = false\n[[layer]]\nkind = 'esn'\n{layer}{readout}"
