"""What estimators do with numbers or with labels as targets, at each step or for each sequence."""

import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _data, _sor
from ._data import Floats
from ._estimator import Estimator


class Supervised(Estimator):
    """An estimator that learns from targets."""

    def _arrays(self, X: Any, y: Any) -> tuple[list[Floats], list[Floats]]:
        """Return the inputs, and the numbers `y` laid out as those are."""
        raise NotImplementedError

    def _is_table(self, X: Any, y: Any) -> bool:
        return self._is_read_by_name(X)

    def _require(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )

    def _names(self, y: Any, count: int) -> list[str]:
        """Return what to call the columns of `y` in a frame."""
        if hasattr(y, "columns") or isinstance(getattr(y, "name", None), str) and y.name:
            return [str(name) for name in getattr(y, "columns", [getattr(y, "name", "")])]
        return [f"y{k}" for k in range(count)]

    def _scored(self, X: Any, y: Any) -> _sor.Data:
        if not self._is_table(X, y) or y is None or _data.are_names(y, X):
            return super()._scored(X, y)
        # The targets take the names that the model knows them by.
        names = self._about["roles"]["targets"]
        columns = self._columns(y[names] if set(names) <= set(getattr(y, "columns", ())) else y)
        if len(columns) != len(names):
            raise ValueError(
                f"y has {len(columns)} columns, and the model has {len(names)} targets"
            )
        return self._table(X, added=list(zip(names, columns, strict=True)))

    def _columns(self, y: Any) -> list[Any]:
        """Return `y` as columns to add to a frame."""
        raise NotImplementedError

    def _from_table(self, X: Any, y: Any) -> _sor.Data:
        if y is None or _data.are_names(y, X):
            return self._table(X, y)
        columns = self._columns(y)
        names = self._names(y, len(columns))
        # A column of the same name is the target itself, unless it holds other values.
        for k, name in enumerate(names):
            values = y[name] if _data.is_frame(y) and name in list(y.columns) else y
            if name in list(getattr(X, "columns", ())) and not _data.holds(X, name, values):
                names[k] = f"{name}_target"
        return self._table(X, names, list(zip(names, columns, strict=True)))

    def _answers_as_table(self, X: Any) -> bool:
        return (
            _data.is_path(X)
            or self._fitted is not None
            and self._is_read_by_name(X)
            and self._gives_tables
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _groups(groups: Any, inputs: list[Floats]) -> list[str] | None:
    if groups is not None and len(groups) != sum(map(len, inputs)):
        raise ValueError("`groups` must have a value for each sequence")
    return None if groups is None else [str(group) for group in groups]


def joined(y: Any) -> NDArray[Any]:
    """Return the answers for several sequences one after the other."""
    return np.concatenate([np.asarray(one) for one in y]) if _data.is_several(y) else np.asarray(y)


class OfNumbers(Supervised):
    """An estimator whose targets are numbers."""

    def _columns(self, y: Any) -> list[Any]:
        values = _data.floats(y, "y")
        return list(values.reshape(len(values), -1).T)

    def _examples(self, X: Any, y: Any, groups: Any = None) -> _sor.Data:
        if self._is_table(X, y):
            return self._from_table(X, y)
        self._require(y)
        inputs, targets = self._arrays(self._aligned(X), y)
        return _sor.Data.of_arrays(inputs, targets, None, False, _groups(groups, inputs))

    def _learned(self, model: _sor.Model, X: Any, y: Any) -> Any:
        self._is_flat = self._is_flat_target(X, y)
        return super()._learned(model, X, y)

    def _is_flat_target(self, X: Any, y: Any) -> bool:
        """Whether `y` has no axis for its one target."""
        return np.asarray(y).ndim == 1

    def _numbers(self, outputs: Floats) -> Floats:
        return (
            outputs[:, 0] if outputs.shape[1] == 1 and getattr(self, "_is_flat", True) else outputs
        )

    def predict(self, X: Any) -> Any:
        """Return the targets, shaped as `y` was. If `y` named columns, return `predictions`."""
        if self._answers_as_table(X):
            return self.predictions(X)
        outputs, _, origins = self._fitted.outputs(self._inputs(X))
        return self._shaped(self._numbers(outputs), origins, X)

    def score(self, X: Any, y: Any = None) -> float:
        """Return R², as a mean over the targets and past the washout."""
        figures = self.evaluate(X, y)
        # A constant target has no R². As in scikit-learn, it scores 0 unless it is met exactly.
        return float(figures["mse"] == 0) if figures["nmse"] is None else 1 - float(figures["nmse"])

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = True
        return tags


class OfLabels(Supervised):
    """An estimator whose targets are labels. `classes_` has them in order."""

    def _flat(self, y: Any) -> NDArray[Any]:
        values = joined(y)
        if values.ndim == 2 and values.shape[1] == 1:
            kind = getattr(
                sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning
            )
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected", kind, stacklevel=2
            )
        elif values.ndim != 1:
            raise ValueError(f"y should be a 1d array of labels, and has the shape {values.shape}")
        return values.reshape(-1)

    def _columns(self, y: Any) -> list[Any]:
        classes, codes = _data.labels(self._flat(y))
        texts = np.array([*map(_data.label_text, classes), None])
        column = texts[np.nan_to_num(codes, nan=-1).astype(int)]
        return [column.astype(float) if classes.dtype.kind in "iuf" else column.tolist()]

    def _names(self, y: Any, count: int) -> list[str]:
        return ["label" if name == "y0" else name for name in super()._names(y, count)]

    def _examples(self, X: Any, y: Any, groups: Any = None) -> _sor.Data:
        if self._is_table(X, y):
            return self._from_table(X, y)
        self._require(y)
        classes, codes = _data.labels(self._flat(y))
        inputs, targets = self._arrays(self._aligned(X), codes)
        names = [_data.label_text(label) for label in classes]
        return _sor.Data.of_arrays(
            inputs, targets, names, classes.dtype.kind in "iuf", _groups(groups, inputs)
        )

    def _adopt(self, model: _sor.Model) -> Any:
        super()._adopt(model)
        names = self._about["classes"] or []
        if set(names) == {"false", "true"}:
            names = [False, True]
        self.classes_ = np.unique(
            [int(name) for name in names] if self._about["are_numbered"] else names
        )
        return self

    def _learned(self, model: _sor.Model, X: Any, y: Any) -> Any:
        super()._learned(model, X, y)
        if not self._gives_tables:
            self.classes_ = _data.labels(joined(y).reshape(-1))[0]
            if len(self.classes_) != len(self._about["classes"]):
                del self._model
                raise ValueError(
                    f"beside a frame, labels such as 'NA' mean no label, and '1' is '1.0'; "
                    f"of {self.classes_.tolist()} that leaves {self._about['classes']}"
                )
        return self

    def _places(self) -> NDArray[np.intp]:
        """Return where each of the model's own classes is among `classes_`."""
        texts = [_data.label_text(label) for label in self.classes_]
        folded = [text.strip().lower() for text in texts]
        own = self._about["classes"]
        return np.array(
            [texts.index(name) if name in texts else folded.index(name.lower()) for name in own]
        )

    def _by_class(self, X: Any, as_probabilities: bool) -> Any:
        scores, _, origins = self._fitted.outputs(self._inputs(X))
        values = self._fitted.probabilities(scores) if as_probabilities else scores
        return self._shaped(values[:, np.argsort(self._places())], origins, X)

    def predict(self, X: Any) -> Any:
        """Return the labels. If `y` named a column, return `predictions`."""
        if self._answers_as_table(X):
            return self.predictions(X)
        _, decisions, origins = self._fitted.outputs(self._inputs(X))
        return self._shaped(self.classes_[self._places()[decisions]], origins, X)

    def predict_proba(self, X: Any) -> Any:
        """Return calibrated probabilities, with a column for each of `classes_`."""
        return self._by_class(X, as_probabilities=True)

    def scores(self, X: Any) -> Any:
        """Return the readout's own outputs, with a column for each of `classes_`."""
        return self._by_class(X, as_probabilities=False)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the accuracy."""
        return float(self.evaluate(X, y)["accuracy"])

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
