"""Scores sor's default forecaster on a suite of public series, beside published scores."""

import argparse
import json
import resource
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from accuracy import Scorer

LINEAR = "[history]\n[readout]\nloss = 'absolute'\ninput = false\n"
BANK = """[[layer]]
kind = 'esn'
units = 32
copies = 8
leak = 1.0
leak_spread = 16
input_scaling = 0.6
bias_scaling = 1.0
spectral_radius = 0.85
connectivity = 0.1
"""
PEERS = "AutoETS", "Chronos-Bolt", "TiRex", "Chronos-2"
LONGEST_HISTORY = 3000


class Benchmark:
    """One set: fitted once before its first test window, and forecast from the start of each."""

    def __init__(self, file: Path, about: dict[str, Any], sor: Scorer) -> None:
        self.sor, self.horizon, self.season = sor, about["horizon"], about["season"]
        self.known: list[str] = about["known"]
        series = pl.read_parquet(file).partition_by("unique_id", maintain_order=True)
        tested = self.horizon * about["windows"]
        self.train = pl.concat(rows.head(-tested) for rows in series)
        self.windows = [
            (rows, end)
            for rows in series
            for end in range(len(rows) - tested, len(rows), self.horizon)
        ]
        self.train.write_parquet(sor.folder / "train.parquet")
        histories = (self.history(number) for number in range(len(self.windows)))
        pl.concat(histories).write_parquet(sor.folder / "history.parquet")

    def history(self, number: int) -> pl.DataFrame:
        """The rows before a window, and its own without their targets."""
        rows, end = self.windows[number]
        ahead = rows[end : end + self.horizon].with_columns(pl.col("y") * None)
        both = pl.concat([rows[max(0, end - LONGEST_HISTORY) : end], ahead])
        return both.with_columns(unique_id=pl.lit(number))

    def score(self, *options: object) -> dict[str, float]:
        sor, before = self.sor, children_seconds()
        known = ["--known", ",".join(self.known)] if self.known else []
        roles = ["--sequence", "unique_id", "--target", "y", "--horizon", self.horizon, *known]
        sor.run("train", sor.folder / "train.parquet", *roles, *options, "-o", sor.model)
        sor.run("forecast", sor.model, sor.folder / "history.parquet", "-o", sor.predictions)
        seconds = children_seconds() - before
        rows = pl.read_parquet(sor.predictions).sort("sequence", "horizon")
        ours, naive, held = [], [], []
        for (series, end), own in zip(self.windows, rows.iter_slices(self.horizon), strict=True):
            values = series["y"].to_numpy()
            past, truth = values[:end], values[end : end + self.horizon]
            held.append((own["lower_y"].to_numpy() <= truth) & (truth <= own["upper_y"].to_numpy()))
            changes = np.abs(past[self.season :] - past[: -self.season])
            if changes.any():
                repeated = np.resize(past[-self.season :], self.horizon)
                ours.append(np.abs(own["pred_y"].to_numpy() - truth).mean() / changes.mean())
                naive.append(np.abs(repeated - truth).mean() / changes.mean())
        self.naive = float(np.mean(naive))
        return {
            "sor": float(np.mean(ours)) / self.naive,
            "coverage": float(np.mean(held)),
            "CPU s": seconds,
        }


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def show(table: pl.DataFrame, digits: int = 3) -> None:
    with pl.Config(
        tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, float_precision=digits
    ) as shown:
        shown.set_tbl_hide_column_data_types().set_tbl_hide_dataframe_shape()
        shown.set_tbl_width_chars(200)
        print(table)


def summarize(table: pl.DataFrame) -> None:
    show(table)
    print(f"mean coverage {table['coverage'].to_numpy().mean():.3f}")
    for other in ("linear", "with ESNs", *PEERS):
        both = table.drop_nulls(other).select("sor", other).to_numpy()
        if len(both):
            ours, theirs = np.exp(np.log(both).mean(axis=0))
            print(f"geometric mean of {len(both)} sets: sor {ours:.3f}, {other} {theirs:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sor", type=Path, required=True)
    parser.add_argument("suite", type=Path, help="a folder with index.json and a file per set")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        sor, spec = Scorer(arguments.sor, Path(folder)), Path(folder) / "spec.toml"
        for name, about in json.loads((arguments.suite / "index.json").read_text()).items():
            benchmark = Benchmark(arguments.suite / f"{name}.parquet", about, sor)
            row: dict[str, float | None] = {**benchmark.score()}
            for label, text in ("linear", LINEAR), ("with ESNs", LINEAR + BANK):
                spec.write_text(text)
                row[label] = benchmark.score("--spec", spec)["sor"]
            for peer in PEERS:
                published = about["peers"].get(peer)
                row[peer] = published and published / benchmark.naive
            rows.append({"set": name, **row})
    summarize(pl.DataFrame(rows, infer_schema_length=None))


if __name__ == "__main__":
    main()
