"""The estimators with an answer at each step.

`X` is steps x channels, a list of such arrays, an array of them, a data frame or a file's path.
"""

import dataclasses
from typing import Any

import numpy as np

from . import _data, _sor
from ._data import Floats
from ._estimator import Estimator, whole
from ._spec import to_json
from ._targets import OfLabels, OfNumbers, joined


def _arrays(X: Any, y: Floats) -> tuple[list[Floats], list[Floats]]:
    """Return the sequences of `X`, and the rows of `y`, which follow each other, cut alike."""
    inputs = _data.sequences(X, "X")
    counts = [own.shape[0] * own.shape[1] for own in inputs]
    if (
        y.ndim > 1
        and len(inputs) == 1
        and len(inputs[0]) > 1
        and y.shape[:2] == inputs[0].shape[:2]
    ):
        y = y.reshape(counts[0], -1)
    if y.ndim not in (1, 2) or len(y) != sum(counts) or y.size == 0:
        raise ValueError(f"X has {sum(counts)} steps, and y has the shape {y.shape}")
    parts = zip(np.split(y, np.cumsum(counts)[:-1]), inputs, strict=True)
    return inputs, [part.reshape(*own.shape[:2], -1) for part, own in parts]


class Regressor(OfNumbers):
    """Learns numbers at each step from the inputs up to it. A target that is NaN is not fitted."""

    _task = "regress"

    def _is_flat_target(self, X: Any, y: Any) -> bool:
        is_stacked = not _data.is_table(X) and (_data.is_several(X) or np.ndim(X) == 3)
        return np.ndim(y[0] if is_stacked else y) <= 1

    def _arrays(self, X: Any, y: Any) -> tuple[list[Floats], list[Floats]]:
        if _data.is_several(X) and _data.is_several(y) and list(map(len, X)) != list(map(len, y)):
            raise ValueError("each sequence of y must have as many steps as that of X")
        return _arrays(X, _data.floats(joined(y), "y"))


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Alarming(Estimator):
    """An estimator that raises alarms.

    threshold: the probability, or the anomaly score, above which it does.
    false_alarms: or else how many false ones in 10,000 rows the threshold is to allow.
    """

    threshold: float | None = None
    false_alarms: float | None = None

    def _settings(self) -> dict[str, Any]:
        given = {
            key: value
            for key in ("threshold", "false_alarms")
            if (value := getattr(self, key)) is not None
        }
        if len(given) > 1:
            raise ValueError("give `threshold` or `false_alarms`, and not both")
        return {"alarm": given or None}

    def set_alarm(
        self, *, threshold: float | None = None, false_alarms: float | None = None
    ) -> Any:
        """Move the threshold of the fitted model, which needs no new fit. Return the estimator."""
        alarm = Alarming(threshold=threshold, false_alarms=false_alarms)._settings()["alarm"]
        if alarm is None:
            raise ValueError("give `threshold` or `false_alarms`")
        self._model = self._fitted.with_alarm(to_json(alarm))
        return self.set_params(threshold=threshold, false_alarms=false_alarms)

    def events(self, X: Any) -> Any:
        """Return a row for each event, with its first and last step."""
        return _data.like(X, self._fitted.events(self._inputs(X)))


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Detector(Alarming, OfLabels):
    """Learns a label at each step. A label that is None or NaN is not fitted.

    background: the label that is no event, or "none". By default it is one with most of the rows.
    """

    background: Any = None

    _task = "detect"

    def _settings(self) -> dict[str, Any]:
        background = None if self.background is None else _data.label_text(self.background)
        return {**super()._settings(), "background": background}

    def _arrays(self, X: Any, y: Any) -> tuple[list[Floats], list[Floats]]:
        return _arrays(X, y)


class AnomalyDetector(Alarming):
    """Learns what is usual without labels. Any `y` marks anomalies, and is used only to evaluate.

    Once fitted, `threshold_` is the score of an alarm, and live scores are `lookahead_` rows late.
    """

    _task = "anomaly"

    def _examples(self, X: Any, y: Any, groups: Any = None) -> _sor.Data:
        y = y.name if _data.holds(X, getattr(y, "name", None), y) else y
        return self._table(X, y) if _data.is_table(X) and _data.are_names(y, X) else self._inputs(X)

    def _scored(self, X: Any, y: Any) -> _sor.Data:
        if y is None or _data.is_table(X) and _data.are_names(y, X):
            return self._examples(X, y)
        marks = _data.floats(joined(y), "y").reshape(-1)
        if not np.isin(marks[~np.isnan(marks)], (0, 1)).all():
            raise ValueError("y must be 1 for an anomaly, 0 for a normal step, and NaN if unknown")
        if self._is_read_by_name(X):
            names = self._about["roles"]["targets"] or ["anomaly"]
            return self._table(X, names, [(names[0], marks)])
        return _sor.Data.of_arrays(*_arrays(self._aligned(X), marks), ["0", "1"], True, None)

    def _adopt(self, model: _sor.Model) -> Any:
        super()._adopt(model)
        self.threshold_, self.lookahead_ = self._about["threshold"], self._about["lookahead"]
        return self

    def set_alarm(
        self, *, threshold: float | None = None, false_alarms: float | None = None
    ) -> Any:
        """Move the threshold of the fitted model, which needs no new fit. Return the estimator."""
        return super().set_alarm(threshold=threshold, false_alarms=false_alarms)._adopt(self._model)

    def predict(self, X: Any) -> Any:
        """Return 1 for each step that is an alarm, and 0 for the others."""
        _, decisions, origins = self._fitted.outputs(self._inputs(X))
        return self._shaped(decisions.astype(np.int64), origins, X)

    def scores(self, X: Any) -> Any:
        """Return how unusual each step is."""
        scores, _, origins = self._fitted.outputs(self._inputs(X))
        return self._shaped(scores[:, 0], origins, X)

    decision_function = scores

    def scan(self, X: Any, top: int = 10) -> Any:
        """Return the `top` most unusual stretches of data with no clean part, with no `fit`."""
        seed = 1 if self.seed is None else whole("seed", self.seed, 0)
        return _data.like(X, _sor.scan(self._inputs(X), self._spec(), seed, whole("top", top, 1)))
