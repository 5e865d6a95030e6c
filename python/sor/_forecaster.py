"""The next values of some series."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _data, _sor
from ._data import Floats, Names
from ._estimator import Estimator, whole
from ._report import Report
from ._spec import Layer


class Forecast(NamedTuple):
    """What comes after an array: steps ahead x channels, or just the steps for a flat series."""

    mean: Floats
    lower: Floats
    upper: Floats
    quantiles: dict[float, Floats]


def _frame(X: Any) -> Any:
    """Return a pandas or polars Series as a frame, and anything else as it is."""
    if not hasattr(X, "to_frame") or _data.is_frame(X):
        return X
    return X.to_frame(X.name if isinstance(X.name, str) and X.name else "y")


@dataclasses.dataclass(repr=False, eq=False)
class _Horizon:
    horizon: int = 1


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Forecaster(Estimator, _Horizon):
    """Learns to continue series `horizon` steps, with intervals.

    `X` is steps x channels, a list of such arrays, a frame, a Series or a file. One model serves
    all its series. Every input is forecast, unless `target`, or `y` in `fit`, names some.

    season: the period in steps, or 1 for none. By default the times or the data show it.
    quantiles: levels between 0 and 1, whose quantiles are given too.
    known: the columns that are known ahead. `forecast` reads them from the rows that follow the
        last target of each series.
    """

    layers: Sequence[Layer] | Layer | None = None
    season: int | None = None
    quantiles: Sequence[float] | None = None
    target: Names = None
    known: Names = None

    _task = "forecast"

    def _settings(self) -> dict[str, Any]:
        return {
            "horizon": whole("horizon", self.horizon, 1),
            "season": None if self.season is None else whole("season", self.season, 1),
            "quantiles": [] if self.quantiles is None else np.unique(self.quantiles).tolist(),
        }

    def _selection(self) -> dict[str, Any]:
        return {**super()._selection(), "known": _data.listed(self.known)}

    def _inputs(self, X: Any) -> _sor.Data:
        return super()._inputs(_frame(X))

    def _examples(self, X: Any, y: Any, groups: Any = None) -> _sor.Data:
        names = self.target if y is None else y
        if _data.is_table(_frame(X)) and (names is None or _data.are_names(names, _frame(X))):
            return self._table(_frame(X), names)
        if names is not None or self.known is not None:
            raise ValueError("a series is its own target; only columns of a frame can be named")
        return self._inputs(X)

    def _ahead(self, steps: int | None, every: int | None) -> tuple[int, int | None]:
        steps = self._about["task"]["horizon"] if steps is None else steps
        return whole("steps", steps, 1), None if every is None else whole("every", every, 1)

    def forecast(self, X: Any, steps: int | None = None) -> Any:
        """Continue each series of `X` from its last value, by default to the horizon.

        A frame gives a frame of its kind with the columns of `sor forecast`, and a file a dict of
        them. An array gives a `Forecast`, and several give a list of those.
        """
        table = self._fitted.predictions(self._inputs(X), *self._ahead(steps, None))
        if _data.is_table(_frame(X)):
            return _data.like(X, table)
        columns, names, steps = (
            table.to_dict(),
            self._about["roles"]["targets"],
            self._ahead(steps, None)[0],
        )
        is_several = _data.is_several(X) or np.ndim(X) == 3
        if len(columns["step"]) != steps * (len(X) if is_several else 1):
            raise ValueError("a series has no value to forecast from")
        is_flat = np.ndim(X[0] if is_several else X) == 1

        def of(prefix: str) -> Floats:
            values = np.stack([columns[f"{prefix}_{name}"] for name in names], axis=1)
            return values.reshape(-1, steps) if is_flat else values.reshape(-1, steps, len(names))

        levels = self._about["task"].get("quantiles", [])
        arrays = map(
            of,
            [
                "pred",
                "lower",
                "upper",
                *(f"q{np.format_float_positional(level)}" for level in levels),
            ],
        )
        each = [
            Forecast(mean, lower, upper, dict(zip(levels, rest, strict=True)))
            for mean, lower, upper, *rest in zip(*arrays, strict=True)
        ]
        return each if is_several else each[0]

    def backtest(self, X: Any, steps: int | None = None, every: int = 1) -> Any:
        """Return the columns of forecasts from `every` so many steps, beside what followed."""
        return _data.like(X, self._fitted.predictions(self._inputs(X), *self._ahead(steps, every)))

    def evaluate(
        self, X: Any, y: Any = None, *, steps: int | None = None, every: int = 1
    ) -> dict[str, Any]:
        """Return the figures of a `backtest`."""
        return dict(json.loads(self._fitted.evaluate(self._inputs(X), *self._ahead(steps, every))))

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the MASE of a backtest, so that more is better."""
        return -float(self.evaluate(X)["mase"])

    def report(
        self, X: Any, y: Any = None, *, steps: int | None = None, every: int | None = None
    ) -> Report:
        """Draw the forecast after its history, or with `every` a backtest."""
        return Report(self._fitted.report(self._inputs(X), *self._ahead(steps, every)))

    def lyapunov_spectrum(self, X: Any = None, dt: float = 1.0) -> Floats:
        """Return the greatest exponents of a model that feeds itself, where a step lasts `dt`."""
        exponents = self._fitted.lyapunov_spectrum(None if X is None else self._inputs(X))
        if exponents is None:
            raise ValueError("the model's free run ends up on its bounds, and so has no spectrum")
        return np.array(exponents) / dt
