"""Times whole jobs with no spec beside what users would run instead, with both sides' accuracy.

Both sides run warm in this process, on all its cores and with their data in memory.
"""

import argparse
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import sor

import rivals
from forecasts import children_seconds
from measure import CORES, duration, markdown
from peers import Array, nrmse, padded
from suites import measure

Programs = dict[str, Callable[[], Any]]


@dataclass
class Job:
    """Some programs that give the same kind of answer, with sor's first."""

    name: str
    figure: str
    score: Callable[[Any], float]
    programs: Programs


def forecasts(suites: Path, name: str) -> Job:
    about = json.loads((suites / "forecast" / "index.json").read_text())[name]
    horizon, season = about["horizon"], about["season"]
    each = pl.read_parquet(suites / "forecast" / f"{name}.parquet").partition_by(
        "unique_id", maintain_order=True
    )
    frame, series = (
        pl.concat(rows.head(-horizon) for rows in each),
        [rows["y"].to_numpy().astype(float) for rows in each],
    )
    pasts, truth = [own[:-horizon] for own in series], np.array([own[-horizon:] for own in series])
    scales = np.array([np.abs(own[season:] - own[:-season]).mean() for own in pasts])

    def ours() -> Array:
        model = sor.Forecaster(horizon, sequence="unique_id").fit(frame, "y")
        return np.asarray(model.forecast(frame)["pred_y"].to_numpy().reshape(-1, horizon))

    rivals.auto_ets(pasts[:2], horizon, season)
    others = {"AutoETS": rivals.auto_ets, "mlforecast": rivals.boosted_lags}
    programs = {key: partial(own, pasts, horizon, season) for key, own in others.items()}
    return Job(
        name,
        "MASE",
        lambda ahead: (np.abs(ahead - truth).mean(1) / scales).mean(),
        {"sor": ours, **programs},
    )


def sensors(suites: Path, name: str, kind: Any, sequence: str) -> Job:
    about = json.loads((suites / "sensors" / "index.json").read_text())[name]
    train, test = (pl.read_parquet(suites / "sensors" / about[part]) for part in ("train", "test"))
    target = about["target"]
    inputs = [key for key, own in train.schema.items() if own.is_float() and key != target]

    def ours() -> Any:
        return (
            kind(sequence=sequence, inputs=inputs if name == "hapt" else None)
            .fit(train, target)
            .predict(test.drop(target))[f"pred_{target}"]
        )

    def score(guess: Any) -> float:
        return measure(
            pl.DataFrame({"sequence": test[sequence], f"pred_{target}": guess}), test[target], about
        )

    theirs = partial(rivals.boosted_windows, train, test, sequence, inputs, target)
    return Job(name, about["measure"], score, {"sor": ours, "window features, LightGBM": theirs})


def classes(public: Path) -> Job:
    from aeon.classification.convolution_based import (
        MiniRocketClassifier,
        MultiRocketClassifier,
    )
    from aeon.datasets import load_from_ts_file

    files = sorted((public / "classify").glob("*_TRAIN.ts"))
    sets = [
        [load_from_ts_file(str(file).replace("TRAIN", part)) for part in ("TRAIN", "TEST")]
        for file in files
    ]
    longest = [max(case.shape[1] for cases, _ in parts for case in cases) for parts in sets]
    even = [
        [(padded(cases, length), y) for cases, y in parts]
        for parts, length in zip(sets, longest, strict=True)
    ]

    def run(make: Callable[[], Any], data: list[Any]) -> float:
        return statistics.fmean(
            (make().fit(*train).predict(test[0]) == test[1]).mean() for train, test in data
        )

    programs: Programs = {"sor": partial(run, sor.Classifier, sets)}
    for name, kind in (
        ("MiniRocket", MiniRocketClassifier),
        ("MultiRocket", MultiRocketClassifier),
    ):
        make = partial(kind, n_jobs=CORES, random_state=1)
        run(make, even[2:4])
        programs[name] = partial(run, make, even)
    return Job("classify nine sets", "accuracy", float, programs)


def validated(units: int) -> Job:
    steps = 50_000 if units < 1000 else 20_000
    train, (inputs, targets) = (
        sor.datasets.patterns(steps, seed=7),
        sor.datasets.patterns(steps, seed=7, split="test"),
    )
    layer = sor.Esn(units, leak=0.3, input_scaling=2.0, connectivity=0.1)
    model = sor.Regressor([layer], readout=sor.Readout(input=False), spec={"standardize": False})
    programs: Programs = {
        "sor": lambda: model.fit(*train).predict(inputs),
        "ReservoirPy, RidgeCV": partial(rivals.validated_esn, train, inputs, units),
    }
    return Job(
        f"{units} units, validated ridge",
        "NRMSE",
        lambda outputs: nrmse(outputs, targets),
        programs,
    )


def anomalies() -> Job:
    """A chaotic series under noise, in which ten stretches run backwards."""
    from sklearn.metrics import average_precision_score

    rows, draw = 65_536, np.random.default_rng(1)
    train, test = np.split(
        sor.datasets.mackey_glass(2 * rows)[:, 0] + draw.normal(0, 0.02, 2 * rows), 2
    )
    marks = np.arange(rows) % 6500 >= 6400
    test[marks] = test[marks].reshape(-1, 100)[:, ::-1].ravel()
    rivals.matrix_profile(train[:500], test[:500])
    programs: Programs = {
        "sor": lambda: sor.AnomalyDetector().fit(train).scores(test),
        "k-means on windows": partial(rivals.window_means, train, test),
        "stumpy": partial(rivals.matrix_profile, train, test),
    }
    return Job(
        "anomalies in 65,536 rows",
        "average precision",
        partial(average_precision_score, marks),
        programs,
    )


def field() -> Job:
    """Kuramoto-Sivashinsky at L = 100, whose greatest Lyapunov exponent is about 0.09."""
    train, test = (
        sor.datasets.kuramoto_sivashinsky(20_000),
        sor.datasets.kuramoto_sivashinsky(5600, split="test"),
    )
    starts = range(500, 5001, 500)
    histories, truth = (
        [test[start - 100 : start] for start in starts],
        np.array([test[start:][:600] for start in starts]),
    )

    def valid_time(runs: Array) -> float:
        has_failed = ~(np.sqrt((((runs - truth) / train.std(0)) ** 2).mean(2)) <= 0.4)
        return float(np.where(has_failed.any(1), has_failed.argmax(1), 600).mean() * 0.25 * 0.09)

    def ours(model: sor.Forecaster) -> Array:
        return np.array([own.mean for own in model.fit(train).forecast(histories, steps=600)])

    layer = sor.Esn(
        1000,
        leak=1.0,
        spectral_radius=0.1,
        connectivity=0.003,
        input_scaling=0.2,
        input_connectivity=0.1,
        bias_scaling=1.0,
    )
    spec = {"feedback": True, "noise": 5e-4, "local": {"width": 4}}
    alike = sor.Forecaster(
        1, layers=[layer], spec=spec, readout=sor.Readout(rows=40_000, washout=10, ridge=1e-7)
    )
    programs: Programs = {
        "sor": partial(ours, alike),
        "sor, no spec": partial(ours, sor.Forecaster(40)),
        "ReservoirPy": partial(rivals.local_reservoirs, train, histories, 600),
    }
    return Job("Kuramoto-Sivashinsky", "Lyapunov times", valid_time, programs)


def jobs(suites: Path | None, public: Path | None) -> Iterator[tuple[str, Callable[[], Job]]]:
    if suites:
        yield from (
            (name, partial(forecasts, suites, name)) for name in ("m3_monthly", "m4_hourly")
        )
        yield "hapt", partial(sensors, suites, "hapt", sor.Detector, "recording")
        yield "cmapss", partial(sensors, suites, "cmapss", sor.Regressor, "unit")
    if public:
        yield "classify", partial(classes, public)
    yield from ((f"ridge{units}", partial(validated, units)) for units in (500, 2000))
    yield from (("anomalies", anomalies), ("field", field))


def timed(program: Callable[[], Any]) -> tuple[float, float, Any]:
    """The median time and the mean CPU time of up to three rounds, or one of over four seconds."""
    seconds: list[float] = []
    before = time.process_time() + children_seconds()
    while len(seconds) < 3 and sum(seconds) < 4:
        start = time.perf_counter()
        answer = program()
        seconds.append(time.perf_counter() - start)
    cpu = time.process_time() + children_seconds() - before
    return statistics.median(seconds), cpu / len(seconds), answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=Path, help="a folder with forecast/ and sensors/")
    parser.add_argument("--public", type=Path, help="a folder whose classify/ holds .ts files")
    parser.add_argument("--only", nargs="*", help="the jobs to run")
    parser.add_argument("output", type=Path)
    arguments, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for job in (
        make()
        for name, make in jobs(arguments.suites, arguments.public)
        if name in (arguments.only or [name])
    ):
        for program, run in job.programs.items():
            seconds, cpu, answer = timed(run)
            rows.append(
                {
                    "job": job.name,
                    "program": program,
                    "seconds": seconds,
                    "cpu_seconds": cpu,
                    "figure": job.figure,
                    "value": float(job.score(answer)),
                }
            )
            print(rows[-1], file=sys.stderr)
    frame = pl.DataFrame(rows).with_columns(
        ratio=pl.col("seconds") / pl.col("seconds").first().over("job")
    )
    lines = [
        (
            job,
            program,
            duration(seconds),
            f"{ratio:.1f}x" * (program != "sor"),
            f"{figure} {value:.3f}",
        )
        for job, program, seconds, _, figure, value, ratio in frame.rows()
    ]
    arguments.output.with_suffix(".md").write_text(
        markdown(("job", "program", "time", "over sor's", "accuracy"), lines)
    )
    frame.write_parquet(arguments.output)


if __name__ == "__main__":
    main()
