"""The estimators with an answer for each whole sequence.

`X` is cases x channels x steps, cases x steps, or a list of channels x steps of any lengths. It may
also be a file, or a frame with a row per step whose target `y` names.
"""

from typing import Any

import numpy as np

from . import _data, _sor
from ._data import Floats
from ._targets import OfLabels, OfNumbers, Supervised


class OfSequences(Supervised):
    """Reads cases. A frame has one in each row, unless its target or its `sequence` is named."""

    def _is_table(self, X: Any, y: Any) -> bool:
        is_long = y is None or self.sequence is not None or _data.are_names(y, X)
        return _data.is_path(X) or _data.is_frame(X) and is_long

    def _arrays(self, X: Any, y: Any) -> tuple[list[Floats], list[Floats]]:
        inputs, values = _data.cases(X, "X"), _data.floats(y, "y")
        count = sum(map(len, inputs))
        if values.ndim not in (1, 2) or len(values) != count or values.size == 0:
            raise ValueError(f"X has {count} samples, and y has the shape {values.shape}")
        if count == 1 and not self.__sklearn_is_fitted__():
            raise ValueError("X has 1 sample, which is too few to learn from")
        parts = zip(np.split(values.reshape(count, 1, -1), len(inputs)), inputs, strict=True)
        return inputs, [
            np.broadcast_to(part, (*own.shape[:2], part.shape[2])) for part, own in parts
        ]

    def _note_form(self, X: Any, y: Any) -> None:
        self._gives_tables, X = self._is_table(X, y), self._aligned(X) if _data.is_frame(X) else X
        each = [] if self._gives_tables else X if isinstance(X, list | tuple) else np.asarray(X)[:1]
        shapes = {np.shape(case) for case in each}
        is_table = len(shapes) == 1 and len(shape := shapes.pop()) == 1
        self._steps = shape[0] if is_table else None
        self.n_features_in_ = self._steps or self.n_features_in_

    def _inputs(self, X: Any) -> _sor.Data:
        if self._answers_as_table(X):
            return self._table(X)
        cases, steps = _data.cases(self._aligned(X), "X"), getattr(self, "_steps", None)
        # A table that is as wide as another is more likely transposed than of longer cases.
        if steps not in (None, cases[0].shape[1]) and not isinstance(X, list | tuple):
            raise ValueError(
                f"X has {cases[0].shape[1]} features, but {type(self).__name__} is expecting "
                f"{steps} features as input. Pass cases of other lengths as a list."
            )
        return _sor.Data.of_arrays(cases, [], None, False, None)

    def _scored(self, X: Any, y: Any) -> _sor.Data:
        inputs = self._inputs(X)
        return inputs if y is None or self._is_table(X, y) else self._examples(X, y)

    def _shaped(self, rows: Any, origins: Floats | None, X: Any) -> Any:
        return rows


class Classifier(OfSequences, OfLabels):
    """Learns a label for each case, from the pooled states of many small reservoirs."""

    _task = "classify"

    def _learned(self, model: _sor.Model, X: Any, y: Any) -> Any:
        super()._learned(model, X, y)
        self._note_form(X, y)
        return self


class SequenceRegressor(OfSequences, OfNumbers):
    """Learns one or more numbers for each case."""

    _task = "regress per sequence"

    def _learned(self, model: _sor.Model, X: Any, y: Any) -> Any:
        super()._learned(model, X, y)
        self._note_form(X, y)
        return self
