"""Scores sor's defaults on public datasets, as means over five seeds."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

SEEDS = range(1, 6)

Score = Callable[[int], float]


class Scorer:
    """Runs sor in a scratch folder."""

    def __init__(self, sor: Path, folder: Path) -> None:
        self.sor, self.folder = sor, folder
        self.model, self.predictions = folder / "model.parquet", folder / "predictions.parquet"

    def run(self, *arguments: object) -> str:
        command = [str(self.sor), "--quiet", *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def predict(self, train: Path, test: Path, seed: int, *options: object) -> pl.DataFrame:
        self.run("train", train, "--seed", seed, *options, "-o", self.model)
        self.run("predict", self.model, test, "-o", self.predictions)
        return pl.read_parquet(self.predictions)

    def accuracy(self, train: Path, test: Path, *options: object) -> Score:
        def score(seed: int) -> float:
            self.predict(train, test, seed, *options)
            return float(json.loads(self.run("evaluate", self.predictions, "--json"))["accuracy"])

        return score

    def forecast(self, series: Path, split: tuple[int, int, int], horizon: int, kind: str) -> Score:
        """Trains on the rows before split[0], and scores outcomes from split[1] to split[2]."""
        whole, train = self.folder / "whole.parquet", self.folder / "train.parquet"
        self.run("import", series, "-o", whole)
        frame = pl.read_parquet(whole).drop("sequence", "step").head(split[2])
        frame.write_parquet(whole)
        frame.head(split[0]).write_parquet(train)
        names = [name for name, kind in frame.schema.items() if kind == pl.Float64]

        def score(seed: int) -> float:
            rows = self.predict(train, whole, seed, "--horizon", horizon)
            if kind == "nmse":
                last = pl.col("horizon") == horizon
                rows = rows.filter(last & (pl.col("step") + horizon >= split[1])).drop_nulls()
            else:
                rows = rows.filter(pl.col("step").is_between(split[1] - 1, split[2] - horizon - 1))
            scale = rows if kind == "nmse" else frame.head(split[0])
            errors = [(rows[name] - rows[f"pred_{name}"]).to_numpy() for name in names]
            variances = [scale[name].to_numpy().var() for name in names]
            pairs = zip(errors, variances, strict=True)
            return statistics.fmean((error**2).mean() / variance for error, variance in pairs)

        return score


def report(name: str, score: Score) -> float:
    values = [score(seed) for seed in SEEDS]
    mean = statistics.fmean(values)
    print(f"{name:44}{mean:<9.4f}{min(values):.4f} to {max(values):.4f}", flush=True)
    return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sor", type=Path, required=True)
    parser.add_argument("public", type=Path, help="a folder with classify/, detect/ and forecast/")
    arguments = parser.parse_args()
    detect, forecast = arguments.public / "detect", arguments.public / "forecast"
    with tempfile.TemporaryDirectory() as folder:
        sor = Scorer(arguments.sor, Path(folder))
        accuracies = []
        for train in sorted((arguments.public / "classify").glob("*_TRAIN.ts")):
            name = train.name.removesuffix("_TRAIN.ts")
            score = sor.accuracy(train, train.with_name(f"{name}_TEST.ts"))
            accuracies.append(report(f"{name}, accuracy", score))
        print(f"{'their mean':44}{statistics.fmean(accuracies):.4f}")
        files = detect / "datatraining.txt", detect / "datatest.txt"
        options = "--task", "detect", "--target", "Occupancy"
        report("Occupancy, accuracy", sor.accuracy(*files, *options))
        for name, file, split, horizon, kind in [
            ("laser, 1 step, NMSE", "santafe_laser.txt", (5000, 5000, 8000), 1, "nmse"),
            ("sunspots, month 12, NMSE", "monthly-sunspots.csv", (2000, 2000, 2820), 12, "nmse"),
            ("ETTh1, 96 hours, MSE", "ETTh1.csv", (8640, 11520, 14400), 96, "mse"),
        ]:
            report(name, sor.forecast(forecast / file, split, horizon, kind))


if __name__ == "__main__":
    main()
