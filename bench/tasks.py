"""Times each task with no spec, to train and then predict, at three sizes and two widths."""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import sor

from measure import duration, markdown, run_watched

SIZES = [(1000, 3), (100_000, 3), (100_000, 100), (10_000_000, 3)]
CASE = 100
OPTIONS = {
    "regress": "--target y",
    "detect": "--target label --task detect",
    "classify": "--target kind --task classify --sequence case",
    "forecast": "--horizon 24",
    "anomaly": "--task anomaly",
}


def data(rows: int, width: int) -> pl.DataFrame:
    u, y = sor.datasets.patterns(rows, patterns=2, channels=width, seed=11)
    cases = np.arange(rows) // CASE
    kinds = (y[:, 0] - y[:, 1]).reshape(-1, CASE).sum(1) > 0
    frame = pl.DataFrame(u, schema=[f"u{k}" for k in range(width)])
    return frame.with_columns(
        y=y[:, 0], label=(y[:, 0] > 0.5).astype(int), case=cases, kind=kinds[cases].astype(int)
    )


def from_python(task: str, frame: pl.DataFrame) -> float:
    u, y = (
        frame.select("^u.*$").to_numpy(order="c"),
        frame["label" if task == "detect" else "y"].to_numpy(),
    )
    cases, kinds = (
        u.reshape(-1, CASE, u.shape[1]).transpose(0, 2, 1),
        frame["kind"].to_numpy()[::CASE],
    )
    start = time.perf_counter()
    match task:
        case "classify":
            sor.Classifier().fit(cases, kinds).predict(cases)
        case "forecast":
            sor.Forecaster(24).fit(u).forecast(u)
        case _:
            kind = {
                "regress": sor.Regressor,
                "detect": sor.Detector,
                "anomaly": sor.AnomalyDetector,
            }[task]
            kind().fit(u, y).predict(u)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sor", type=Path, required=True)
    parser.add_argument("output", type=Path)
    arguments, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for count, width in SIZES:
            frame = data(count, width)
            frame.write_parquet(Path(scratch) / "data.parquet", compression="uncompressed")
            for task, options in OPTIONS.items():
                roles = f"--input u* --time none {options}" + " --sequence none" * (
                    task != "classify"
                )
                use = "forecast" if task == "forecast" else "predict"
                lines = (
                    f"train data.parquet {roles} -o m.parquet",
                    f"{use} m.parquet data.parquet -o p.parquet",
                )
                start = time.perf_counter()
                peak = max(
                    run_watched([arguments.sor.resolve(), *line.split()], Path(scratch))[1]
                    for line in lines
                )
                seconds = time.perf_counter() - start
                python = from_python(task, frame) if count < 10**6 else None
                rows.append(
                    {
                        "task": task,
                        "rows": count,
                        "inputs": width,
                        "seconds": seconds,
                        "peak_mb": peak,
                        "python_seconds": python,
                    }
                )
                print(rows[-1], file=sys.stderr)
    table = pl.DataFrame(rows)

    def cell(seconds: float, peak: float, python: float | None) -> str:
        return f"{duration(seconds)}{f' ({duration(python)})' if python else ''}, {peak:.0f} MB"

    cells = [
        [task, *(cell(*row[3:]) for row in table.filter(task=task).rows())] for task in OPTIONS
    ]
    header = ["task", *(f"{count:,} x {width}" for count, width in SIZES)]
    arguments.output.with_suffix(".md").write_text(markdown(header, cells))
    table.write_parquet(arguments.output)


if __name__ == "__main__":
    main()
