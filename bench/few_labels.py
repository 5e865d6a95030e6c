"""Compares trained stacks, untrained ones and ESNs on real signals, with a share of the labels.

Each has 150 units, and a grid of eight settings of which validation picks one.
"""

import argparse
import itertools
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import sor

from measure import markdown
from suites import measure

SHARES = 0.01, 0.1, 1.0
STRETCH = 128
ROLES: dict[str, dict[str, Any]] = {
    "hapt": {"sequence": "recording", "inputs": "a?,g?"},
    "ecg": {"sequence": "record"},
}


def stack(learn: str, leak: float, sharpness: float, beta: float) -> list[Any]:
    return [
        sor.Sor(
            50,
            repeat=3,
            learn=learn,
            epochs=1,
            rate_start=0.05,
            leak=leak,
            sharpness=sharpness,
            beta=beta,
        )
    ]


def grids() -> dict[str, list[list[Any]]]:
    points = list(itertools.product([0.1, 0.4], [0.7, 2.5], [0.05, 0.4]))
    drives = itertools.product([0.1, 0.4], [0.3, 1.5], [0.6, 1.0])
    return {
        "trained stack": [stack("som", *point) for point in points],
        "untrained stack": [stack("none", *point) for point in points],
        "ESN": [
            [sor.Esn(150, leak=a, input_scaling=b, spectral_radius=c, bias_scaling=1.0)]
            for a, b, c in drives
        ],
    }


def thinned(frame: pl.DataFrame, target: str, share: float) -> pl.DataFrame:
    """The labels of a random share of the stretches of rows, and all the inputs."""
    lots = np.random.default_rng(1).random(len(frame) // STRETCH + 1).repeat(STRETCH)[: len(frame)]
    return frame.with_columns(pl.when(pl.Series(lots < share)).then(pl.col(target)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sensors", type=Path, help="the folder of the suite of sensors")
    folder, rows = parser.parse_args().sensors, []
    warnings.simplefilter("ignore")
    for name, roles in ROLES.items():
        about = json.loads((folder / "index.json").read_text())[name]
        train, test = (pl.read_parquet(folder / about[part]) for part in ("train", "test"))
        target, readout = about["target"], sor.Readout(rows=100_000)
        settings: dict[str, Any] = {**roles, "background": "none" if name == "hapt" else 0}
        for model, grid in grids().items():
            layers = [
                sor.Reservoir(own, readout=readout, **roles).fit(train.drop(target)) for own in grid
            ]
            scores = []
            for share in SHARES:
                labelled = thinned(train, target, share)
                fits = (
                    sor.Detector(**settings).fit(labelled, target, reservoir=own) for own in layers
                )
                best = max(fits, key=lambda own: own.comparison_[-1]["f1"])
                scores.append(
                    f"{measure(best.predict(test.drop(target)), test[target], about):.3f}"
                )
            rows.append([f"{name}, {about['measure']}", model, *scores])
    print(markdown(["data", "model", *(f"{share:.0%} of the labels" for share in SHARES)], rows))


if __name__ == "__main__":
    main()
