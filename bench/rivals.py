"""What a user would run in place of sor's defaults. Each function is a whole job."""

from typing import Any

import numpy as np
import polars as pl

from measure import CORES
from peers import Array


def auto_ets(series: list[Array], horizon: int, season: int) -> Array:
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    forecaster = StatsForecast(
        [AutoETS(season_length=season)], freq=1, n_jobs=CORES if len(series) > 9 else 1
    )
    ahead = forecaster.forecast(df=long(series), h=horizon)
    return np.asarray(ahead["AutoETS"].to_numpy().reshape(len(series), horizon))


def boosted_lags(series: list[Array], horizon: int, season: int) -> Array:
    """mlforecast with LightGBM, on scaled seasonal differences and their lags over two seasons."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.target_transforms import Differences, LocalStandardScaler

    lags = [*range(1, 2 * season + 1), *([168] if season == 24 else [])]
    transforms = [Differences([season]), LocalStandardScaler()]
    model = MLForecast(
        LGBMRegressor(verbose=-1),
        freq=1,
        lags=lags,
        target_transforms=transforms,
        num_threads=CORES,
    )
    ahead = model.fit(long(series)).predict(horizon)
    return np.asarray(ahead["LGBMRegressor"].to_numpy().reshape(len(series), horizon))


def long(series: list[Array]) -> Any:
    each = (
        pl.DataFrame({"unique_id": k, "ds": range(len(own)), "y": own})
        for k, own in enumerate(series)
    )
    return pl.concat(each).to_pandas()


def boosted_windows(
    train: pl.DataFrame, test: pl.DataFrame, sequence: str, inputs: list[str], target: str
) -> Any:
    """LightGBM on rolling means, deviations and extremes. Of labels it fits one row in eight."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    is_label = train[target].dtype == pl.String
    columns = pl.col(inputs)
    rolling = [
        getattr(columns, f"rolling_{kind}")(span, min_samples=1)
        .over(sequence)
        .name.suffix(f"_{kind}{span}")
        for kind in ("mean", "std", "min", "max")
        for span in ((16, 64, 256) if is_label else (5, 20, 50))
    ]
    features = [
        columns,
        *rolling,
        *([] if is_label else [pl.int_range(pl.len()).over(sequence).alias("age")]),
    ]
    rows = train.select(*features, target).drop_nulls(target).gather_every(8 if is_label else 1)
    model = (LGBMClassifier if is_label else LGBMRegressor)(verbose=-1)
    model.fit(rows.drop(target).to_numpy(), rows[target].to_numpy())
    return model.predict(test.select(features).to_numpy())


def validated_esn(train: tuple[Array, Array], inputs: Array, units: int) -> Array:
    """ReservoirPy's states, and scikit-learn's search for the ridge."""
    from reservoirpy.nodes import Reservoir
    from sklearn.linear_model import RidgeCV

    draw = np.random.default_rng(1)
    weights = {
        "Win": draw.uniform(-2, 2, (units, inputs.shape[1])),
        "bias": draw.uniform(-2, 2, units),
    }
    reservoir = Reservoir(units, lr=0.3, sr=0.9, rc_connectivity=0.1, seed=1, **weights)
    readout = RidgeCV(np.logspace(-8, 2, 11)).fit(reservoir.run(train[0])[100:], train[1][100:])
    reservoir.reset()
    return np.asarray(readout.predict(reservoir.run(inputs)))


def window_means(train: Array, test: Array, width: int = 64) -> Array:
    """The mean distance of each row's windows to the nearest of 20 k-means centres."""
    from sklearn.cluster import KMeans

    windows = [np.lib.stride_tricks.sliding_window_view(own, width) for own in (train, test)]
    distances = KMeans(20, random_state=1).fit(windows[0]).transform(windows[1]).min(axis=1)
    return np.convolve(distances, np.ones(width) / width)


def matrix_profile(train: Array, test: Array, width: int = 64) -> Array:
    import stumpy

    return np.convolve(
        stumpy.stump(test, width, train, ignore_trivial=False)[:, 0].astype(float),
        np.ones(width) / width,
    )


def local_reservoirs(train: Array, histories: list[Array], steps: int) -> Array:
    """ReservoirPy with the layout and settings of sor's default for a field."""
    from reservoirpy.nodes import Reservoir, Ridge

    points, draw = train.shape[1], np.random.default_rng(1)
    seen = (np.arange(0, points, 4)[:, None] + np.arange(-6, 10)) % points
    mean, scale = train.mean(), train.std()
    w_in = draw.uniform(-0.2, 0.2, (1000, 16)) * (draw.random((1000, 16)) < 0.1)
    reservoir = Reservoir(
        1000, sr=0.1, rc_connectivity=0.003, Win=w_in, bias=draw.uniform(-1, 1, 1000), seed=1
    )

    def features(rows: Array) -> Array:
        if reservoir.initialized:
            reservoir.reset()
        return np.hstack([reservoir.run(rows), rows])

    parts = [((train[k * 500 :][:1260] - mean) / scale)[:, own] for k, own in enumerate(seen)]
    noisy = [features(part[:-1] + draw.normal(0, 5e-4, part[:-1].shape))[10:] for part in parts]
    readout = Ridge(1e-7).fit(np.vstack(noisy), np.vstack([part[11:, 6:10] for part in parts]))
    runs = []
    for history in histories:
        row = (history[-1] - mean) / scale
        states = [features(((history[-11:-1] - mean) / scale)[:, own])[-1, :1000] for own in seen]
        for _ in range(steps):
            for k, own in enumerate(seen):
                reservoir.state = {"out": states[k]}
                states[k] = reservoir.step(row[own])
            row = readout.run(np.hstack([states, row[seen]])).ravel()
            runs.append(row * scale + mean)
    return np.reshape(runs, (len(histories), steps, points))
