"""Times one job by one peer, warm and without imports, and prints its rounds as JSON.

Usage: peers.py PEER JOB ARGUMENTS..., in a folder with train.parquet and test.parquet.
"""

import itertools
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[np.float64]
Predictor = Callable[[Array], Array]

WASHOUT = 100
RIDGE = 1e-4
GRID = {
    "leak": [0.08, 0.11, 0.15, 0.2, 0.26, 0.35, 0.5, 0.75],
    "input_scaling": [0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 12.0],
    "spectral_radius": [0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.5],
}


def load(name: str) -> tuple[Array, Array]:
    frame = pl.read_parquet(f"{name}.parquet")
    inputs, targets = (frame.select(f"^{letter}\\d+$").to_numpy(order="c") for letter in "uy")
    return inputs, targets


def nrmse(outputs: Array, targets: Array) -> float:
    errors = (np.asarray(outputs) - targets)[WASHOUT:] ** 2
    return float(np.sqrt(errors.mean(axis=0) / targets[WASHOUT:].var(axis=0)).mean())


def rounds(job: Callable[[int], Callable[[], float]], per: int = 1) -> dict[str, list[float]]:
    """Runs `job` for five seeds, fewer if slow and more if quick. Scoring is not timed."""
    seconds: list[float] = []
    errors = []
    while len(seconds) < (21 if sum(seconds) * per < 1 else 5) and sum(seconds) * per < (
        20 if len(seconds) < 2 else 5
    ):
        start = time.perf_counter()
        score = job(len(seconds) + 1)
        seconds.append((time.perf_counter() - start) / per)
        errors.append(score())
    return {"seconds": seconds, "errors": errors}


def fit_esn(
    peer: str,
    data: tuple[Array, Array],
    size: tuple[int, float],
    seed: int,
    settings: tuple[float, ...] = (0.3, 2.0, 0.9),
    is_live: bool = False,
) -> tuple[Predictor, Predictor]:
    """A fitted model's functions for a whole series and for one step."""
    (units, connectivity), (leak, scaling, radius) = size, settings
    if peer == "rclib":
        from rclib import ESN, readouts, reservoirs

        model = ESN()
        model.add_reservoir(
            reservoirs.RandomSparse(
                units, radius, connectivity, leak, scaling, include_bias=True, seed=seed
            )
        )
        model.set_readout(readouts.Ridge(RIDGE, include_bias=True, solver="cholesky"))
        model.fit(*data, washout_len=WASHOUT)
        return model.predict, model.predict_online

    if peer == "python":
        import sor

        layer = sor.Esn(
            units,
            connectivity=connectivity,
            leak=leak,
            input_scaling=scaling,
            spectral_radius=radius,
        )
        linear = sor.Readout(input=False, washout=WASHOUT, ridge=RIDGE)
        ours = sor.Regressor([layer], readout=linear, spec={"standardize": False}, seed=seed).fit(
            *data
        )
        return ours.predict, ours.session().step if is_live else ours.predict

    if peer == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        from reservoirpy.jax import nodes
    else:
        from reservoirpy import nodes
    draw = np.random.default_rng(seed)
    reservoir = nodes.Reservoir(
        units,
        lr=leak,
        sr=radius,
        rc_connectivity=connectivity,
        Win=draw.uniform(-scaling, scaling, (units, data[0].shape[1])),
        bias=draw.uniform(-scaling, scaling, units),
        seed=seed,
    )
    # Fitting the two nodes by hand is quicker than fitting them as a model.
    readout = nodes.Ridge(RIDGE).fit(reservoir.run(data[0]), data[1], warmup=WASHOUT)
    reservoir.reset()
    return (
        lambda inputs: np.asarray(readout.run(reservoir.run(inputs))),
        lambda row: readout.step(reservoir.step(row[0])),
    )


def esn(peer: str, units: str, connectivity: str) -> dict[str, list[float]]:
    train, (inputs, targets), size = load("train"), load("test"), (int(units), float(connectivity))
    # JAX compiles for each shape, and the others only need their code paged in.
    warm = slice(None) if peer == "jax" else slice(500)
    fit_esn(peer, (train[0][warm], train[1][warm]), size, 0)[0](inputs[warm])

    def job(seed: int) -> Callable[[], float]:
        outputs = fit_esn(peer, train, size, seed)[0](inputs)
        return lambda: nrmse(outputs, targets)

    return rounds(job)


def step(peer: str) -> dict[str, list[float]]:
    inputs, targets = load("test")
    predict, rows = (
        fit_esn(peer, load("train"), (100, 0.1), 1, is_live=True)[1],
        list(inputs if peer == "python" else inputs[:, None, :]),
    )

    def job(_: int) -> Callable[[], float]:
        outputs = [predict(row) for row in rows]
        return lambda: nrmse(np.reshape(outputs, targets.shape), targets)

    return rounds(job, per=len(rows))


def grid_share(share: list[tuple[float, ...]]) -> tuple[float, float]:
    train, (inputs, targets) = load("train"), load("test")
    fit_esn("rclib", train, (50, 0.2), 1)
    start = time.perf_counter()
    models = (fit_esn("rclib", train, (50, 0.2), 1, point)[0] for point in share)
    best = min(nrmse(predict(inputs), targets) for predict in models)
    return time.perf_counter() - start, best


def grid(_: str) -> dict[str, list[float]]:
    """A process per core, each on one thread. The error is the least over the grid."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    points, cores = list(itertools.product(*GRID.values())), len(os.sched_getaffinity(0))
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        shares = [points[core::cores] for core in range(cores)]
        done = [pool.map(grid_share, shares, chunksize=1) for _ in range(3)]
    return {
        "seconds": [max(seconds for seconds, _ in each) for each in done],
        "errors": [min(error for _, error in each) for each in done],
    }


def learn(_: str, rule: str, units: str) -> dict[str, list[float]]:
    import self_organize

    (inputs, targets), test = load("train"), load("test")
    self_organize.learn(inputs[:10], int(units), rule, 0)

    def job(seed: int) -> Callable[[], float]:
        weights = self_organize.learn(inputs, int(units), rule, seed)

        def score() -> float:
            x, y = self_organize.states(weights, inputs)[WASHOUT:], targets[WASHOUT:]
            centred = x - x.mean(axis=0)
            w = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(x.shape[1]), centred.T @ y)
            outputs = (self_organize.states(weights, test[0]) - x.mean(axis=0)) @ w
            return nrmse(outputs + y.mean(axis=0), test[1])

        return score

    return rounds(job)


def padded(cases: list[Array], length: int) -> Array:
    """MiniRocket needs equal lengths."""
    return np.stack([np.pad(case, ((0, 0), (0, length - case.shape[1]))) for case in cases])


if __name__ == "__main__":
    JOBS: list[Callable[..., object]] = [esn, step, grid, learn]
    chosen = next(job for job in JOBS if job.__name__ == sys.argv[2])
    print(json.dumps(chosen(sys.argv[1], *sys.argv[3:])))
