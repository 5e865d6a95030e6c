"""Scores sor's defaults on suites of sensors, whole sequences, anomalies and chaotic systems."""

import argparse
import gzip
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from accuracy import Scorer
from forecasts import children_seconds, show

About = dict[str, Any]
Figures = dict[str, float]


def evaluate(sor: Scorer, *options: object) -> About:
    return dict(json.loads(sor.run("evaluate", sor.predictions, "--json", *options)))


def measure(rows: pl.DataFrame, truth: pl.Series, about: About) -> float:
    """The figure of a set of sensors, for the `rows` that were predicted."""
    guess = rows[f"pred_{about['target']}"]
    if about["measure"] == "accuracy":
        return float((guess == truth).drop_nulls().to_numpy().mean())
    if about["measure"] == "average precision":
        hits = truth.to_numpy()[np.argsort(-rows["score_1"].to_numpy(), kind="stable")]
        return float((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits > 0].mean())
    errors = guess - truth
    judged = (
        errors[about["skip"] :]
        if "skip" in about
        else errors.filter(rows["sequence"].is_last_distinct())
    )
    return float(np.sqrt((judged.to_numpy() ** 2).mean()))


def sensors(sor: Scorer, folder: Path, name: str, about: About, *options: object) -> Figures:
    test, target = pl.read_parquet(folder / about["test"]), about["target"]
    test.drop(target).write_parquet(sor.folder / "test.parquet")
    roles = "--target", target, *about["options"].split(), *options
    rows = sor.predict(folder / about["train"], sor.folder / "test.parquet", 1, *roles)
    return {"sor": measure(rows, test[target], about)}


def whole(sor: Scorer, folder: Path, name: str, about: About) -> Figures:
    train, test = (sor.folder / f"{part}.ts" for part in ("TRAIN", "TEST"))
    for path in train, test:
        path.write_bytes(gzip.decompress((folder / f"{name}_{path.name}.gz").read_bytes()))
    sor.predict(train, test, 1)
    figures = evaluate(sor)
    return {"sor": figures["accuracy" if "accuracy" in figures else "rmse"]}


def anomaly(sor: Scorer, folder: Path, name: str, about: About, *options: object) -> Figures:
    """VUS-PR is over all rows, and the alarms are counted after those that were trained on."""
    file, train = folder / f"{name}.parquet", sor.folder / "train.parquet"
    pl.read_parquet(file).head(about["train_rows"]).write_parquet(train)
    roles = "--task", "anomaly", "--input", "x*", "--target", "label"
    later = sor.predict(train, file, 1, *roles, *options)[about["train_rows"] :]
    score = evaluate(sor, "--window", about["period"])["vus_pr"]
    later.write_parquet(sor.predictions)
    alarms = evaluate(sor)
    return {
        "sor": score,
        "recall": alarms["event_recall"],
        "false alarms": alarms["false_alarms"],
        "rows": len(later),
    }


def chaos(sor: Scorer, folder: Path, name: str, about: About) -> Figures:
    """Fits 1000 steps and runs for 2000: the error of the first 200, and where the rest lie."""
    frame, train = pl.read_parquet(folder / f"{name}.parquet"), sor.folder / "train.parquet"
    frame.head(1000).write_parquet(train)
    sor.run("train", train, "--input", "u*", "--horizon", 200, "-o", sor.model)
    sor.run("forecast", sor.model, train, "--steps", 2000, "-o", sor.predictions)
    data, run = frame.to_numpy(), pl.read_parquet(sor.predictions).select("^pred_.*$").to_numpy()
    shares = np.abs(data[1000:] - run[:200]) / np.maximum(
        np.abs(data[1000:]) + np.abs(run[:200]), 1e-300
    )
    # A column that only counts the time has no distribution to keep.
    is_clock = np.abs([np.corrcoef(column, np.arange(len(data)))[0, 1] for column in data.T]) >= 0.9
    seen, late = (
        ((own - data.mean(0)) / data.std(0))[:, ~is_clock | is_clock.all()]
        for own in (data, run[1000:])
    )
    gap = np.abs(
        np.percentile(late, range(1, 100), 0) - np.percentile(seen, range(1, 100), 0)
    ).mean()
    has_escaped = np.abs(late).max() > max(10, 2 * np.abs(seen).max())
    is_right = gap < 0.3 and late[500:].std(0).mean() >= 0.1 and not has_escaped
    return {"sor": 200 * shares.mean(), "right": float(is_right), "blown up": float(has_escaped)}


SUITES: dict[str, Callable[[Scorer, Path, str, About], Figures]] = {
    "sensors": sensors,
    "tser": whole,
    "classify": whole,
    "anomaly": anomaly,
    "chaos": chaos,
}


def summarize(suite: str, table: pl.DataFrame, peers: list[str]) -> None:
    centre = np.median if suite == "chaos" else np.mean
    for peer in peers:
        both = table.drop_nulls(peer).select("sor", peer).to_numpy()
        ours, theirs = centre(both, axis=0)
        print(f"{centre.__name__} of {len(both)} sets: sor {ours:.4f}, {peer} {theirs:.4f}")
    for name in {"recall", "right", "blown up"} & set(table.columns):
        print(f"mean {name}: {table[name].drop_nulls().to_numpy().mean():.3f}")
    if "rows" in table.columns:
        rate = 1e4 * table["false alarms"].to_numpy().sum() / table["rows"].to_numpy().sum()
        print(f"false alarms per 10,000 rows: {rate:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sor", type=Path, required=True)
    parser.add_argument("suites", type=Path, help="a folder with a subfolder for each suite")
    parser.add_argument("only", nargs="*", default=list(SUITES), help="the suites to run")
    arguments = parser.parse_args()
    for suite in (name for name in arguments.only if (arguments.suites / name).is_dir()):
        folder, rows = arguments.suites / suite, []
        index = json.loads((folder / "index.json").read_text())
        with tempfile.TemporaryDirectory() as scratch:
            sor = Scorer(arguments.sor, Path(scratch))
            (spec := sor.folder / "spec.toml").write_text("")
            for name, about in index.items():
                before = children_seconds()
                row = {"set": name, **SUITES[suite](sor, folder, name, about)}
                row["CPU s"] = children_seconds() - before
                if name == "hapt":
                    row["in 32 kB"] = sensors(sor, folder, name, about, "--max-size", "32kB")["sor"]
                if suite == "anomaly":
                    printed = sor.run("inspect", sor.model)
                    spec.write_text(printed[printed.index("seed =") :] + "epochs = 0\n")
                    row["units not learned"] = anomaly(sor, folder, name, about, "--spec", spec)[
                        "sor"
                    ]
                rows.append(row | about["peers"])
        table = pl.DataFrame(rows, infer_schema_length=None)
        show(table, digits=5)
        peers = {peer: None for about in index.values() for peer in about["peers"]}
        if suite not in ("sensors", "tser"):
            summarize(suite, table, [*peers, *({"units not learned"} & set(table.columns))])


if __name__ == "__main__":
    main()
