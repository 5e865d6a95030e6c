"""What all estimators have in common. They follow scikit-learn's conventions without needing it."""

import dataclasses
import html
import json
import pathlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from . import _data, _sor
from ._data import Floats, Names, Path
from ._report import Report
from ._spec import Keys, Layer, Readout, spec_of, to_json

Self = TypeVar("Self", bound="Model")


def whole(name: str, value: Any, least: int) -> int:
    """Return a setting that must be a whole number."""
    if not isinstance(value, int | np.integer) or not least <= value < 2**63:
        raise ValueError(f"`{name}` must be a whole number from {least} on, not {value!r}")
    return int(value)


def _changed(value: Any, path: Sequence[str], new: Any) -> Any:
    """Return a copy of a layer, a list or a dict in which what `path` leads to is `new`."""
    if not path:
        return new
    key, rest = path[0], path[1:]
    if isinstance(value, list | tuple) and key.isdigit() and int(key) < len(value):
        return [_changed(own, rest, new) if k == int(key) else own for k, own in enumerate(value)]
    if isinstance(value, Keys) and key in vars(value) and not rest:
        return type(value)(**{**vars(value), key: new})
    if isinstance(value, Mapping):
        return {**value, key: _changed(value.get(key, {}), rest, new)}
    raise ValueError(f"{value!r} has no setting {key!r}")


@dataclasses.dataclass(repr=False, eq=False)
class Model:
    """The settings and methods of every estimator.

    layers, readout: one model to fit, in place of the task's default candidates.
    spec: the other keys of a spec as a dict, such as `{"precision": "f64"}`, or all of it.
    seed: selects the random draws.
    inputs, sequence, time: for a frame or a file, the columns with those roles. By default they
        are found as the command line finds them.
    """

    layers: Sequence[Layer] | Layer | None = None
    _: dataclasses.KW_ONLY
    readout: Readout | None = None
    spec: Mapping[str, Any] | None = None
    seed: int | None = None
    inputs: Names = None
    sequence: Names = None
    time: str | None = None

    _task: ClassVar[str | None] = None
    _by_task: ClassVar[dict[str | None, type["Model"]]] = {}

    def __init_subclass__(cls) -> None:
        if "_task" in vars(cls):
            Model._by_task.setdefault(cls._task, cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self: Self, **params: Any) -> Self:
        """Change some settings. A name such as `layers__0__leak` reaches inside one."""
        for name, new in sorted(params.items()):
            key, *path = name.split("__")
            if key not in self.get_params():
                raise ValueError(f"Invalid parameter {key!r} for estimator {type(self).__name__}")
            value = getattr(self, key)
            blank: Any = Readout() if key == "readout" else {} if key == "spec" else None
            setattr(self, key, _changed(blank if value is None else value, path, new))
        return self

    def __repr__(self) -> str:
        given = [
            f"{key}={value!r}" for key, value in self.get_params().items() if value is not None
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    def _repr_html_(self) -> str:
        name = f"<code>{html.escape(repr(self))}</code>"
        if not self.__sklearn_is_fitted__():
            return f"{name}, not fitted"
        return name + Report(self._fitted.report(None, None, None))._repr_html_()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(three_d_array=True, allow_nan=True)
        return Tags(estimator_type=None, target_tags=TargetTags(required=False), input_tags=inputs)

    @property
    def _fitted(self) -> _sor.Model:
        if not self.__sklearn_is_fitted__():
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", ValueError)
            raise error(f"This {type(self).__name__} is not fitted yet; call `fit` first")
        return self._model

    def _adopt(self: Self, model: _sor.Model) -> Self:
        self._model, self._about = model, json.loads(model.describe())
        self.spec_: dict[str, Any] = self._about["spec"]
        self.comparison_: list[dict[str, Any]] = self._about["comparison"]
        self.n_features_in_ = len(self._about["roles"]["inputs"])
        return self

    def _seed(self) -> int | None:
        return None if self.seed is None else whole("seed", self.seed, 0)

    def _spec(self) -> str | None:
        return spec_of(self.layers, self.readout, self.spec, self._seed())

    def _selection(self) -> dict[str, Any]:
        time = None if self.time is None else str(self.time)
        return {
            "inputs": _data.listed(self.inputs),
            "sequence": _data.listed(self.sequence),
            "time": time,
        }

    def _table(
        self, X: Any, targets: Names = None, added: Sequence[tuple[str, Any]] = ()
    ) -> _sor.Data:
        selection = to_json({**self._selection(), "targets": _data.listed(targets)})
        if not _data.is_path(X):
            return _sor.Data.of_frame(_data.with_own_columns(X), added, selection)
        if added:
            raise ValueError("with a file, `y` must name its target columns")
        pathlib.Path(X).stat()
        return _sor.Data.of_files([X], selection)

    def _inputs(self, X: Any) -> _sor.Data:
        """Return the data to run on."""
        if self._is_read_by_name(X):
            return self._table(X)
        return _sor.Data.of_arrays(_data.sequences(self._aligned(X), "X"), [], None, False, None)

    def _is_read_by_name(self, X: Any) -> bool:
        """Whether `X` is a table. A model of arrays reads a frame without its names by position."""
        names = self._about["roles"]["inputs"] if self.__sklearn_is_fitted__() else []
        is_of_arrays = bool(names) and names == [f"u{k}" for k in range(len(names))]
        return (
            _data.is_path(X)
            or _data.is_frame(X)
            and not (is_of_arrays and "u0" not in list(X.columns))
        )

    def _aligned(self, X: Any) -> Any:
        """Return frames that are read as arrays with the fitted columns, in their order."""
        if isinstance(X, list | tuple) and X and _data.is_frame(X[0]):
            return [self._aligned(own) for own in X]
        names = getattr(self, "_order", None)
        if not _data.is_frame(X) or names is None:
            return X
        if absent := [name for name in names if name not in list(X.columns)]:
            raise ValueError(f"X lacks the columns {absent}, which the model was fitted to")
        return X[names]

    def _begin(self, X: Any, y: Any = None) -> None:
        """Forget any earlier fit, and note the columns of frames that are to be read as arrays."""
        vars(self).pop("_model", None)
        first = X[0] if isinstance(X, list | tuple) and X else X
        names = list(first.columns) if _data.is_frame(first) else None
        self._order = names and [
            own
            for own in names
            if not (own == getattr(y, "name", None) and _data.holds(first, own, y))
        ]

    def _shaped(self, rows: Any, origins: Floats | None, X: Any) -> Any:
        """Return an answer for each step, laid out as the steps of `X` are."""
        return _data.as_given(_data.in_order(rows, origins, 0 if origins is None else len(X)), X)

    def states(self, X: Any) -> Any:
        """Return the state of every unit at every step: steps x units for each sequence."""
        return self._shaped(*self._fitted.states(self._inputs(X)), X)

    def weights(self, layer: int = 0, member: int = 0) -> dict[str, Floats]:
        """Return the stored arrays of a layer by name. Layers count from 1, and 0 has `w_out`."""
        arrays = self._fitted.weights()
        found = {name: array for *place, name, array in arrays if place == [member, layer]}
        if not found:
            raise ValueError(f"member {member} has no layer {layer} with weights")
        return found

    def save(self, path: Path) -> None:
        """Write the Parquet file that `sor.load` and the command line read."""
        self._fitted.save(path)


Trained = TypeVar("Trained", bound="Estimator")


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Estimator(Model):
    """A model with a readout.

    group: for a frame or a file, the column that is the same for sequences held out together.
    max_size: the most bytes of flash and RAM that its export may take.
    """

    group: str | None = None
    max_size: int | None = None

    def _selection(self) -> dict[str, Any]:
        return {**super()._selection(), "group": None if self.group is None else str(self.group)}

    def _settings(self) -> dict[str, Any]:
        """Return the task's own settings."""
        return {}

    def _examples(self, X: Any, y: Any, groups: Any = None) -> _sor.Data:
        """Return the data with its targets."""
        raise NotImplementedError

    def _learned(self: Trained, model: _sor.Model, X: Any, y: Any) -> Trained:
        """Keep `model`, and what later answers must know of how its data was given."""
        self._gives_tables = _data.is_table(X) and (y is None or _data.are_names(y, X))
        return self._adopt(model)

    def _arguments(self, X: Any, y: Any, groups: Any = None) -> tuple[_sor.Data, str, str | None]:
        return (
            self._examples(X, y, groups),
            to_json({"name": self._task, **self._settings()}),
            self._spec(),
        )

    def fit(
        self: Trained, X: Any, y: Any = None, *, groups: Any = None, reservoir: Model | None = None
    ) -> Trained:
        """Learn from `X`, and return the estimator. `comparison_` then has the held-out scores.

        With a frame or a file, `y` may name the target columns. With arrays, `groups` has a value
        for each sequence, and those that share one are held out together. A fitted `reservoir`
        lends its layers, so that only the readout of its spec is learned.
        """
        size = None if self.max_size is None else whole("max_size", self.max_size, 1)
        layers, seed = reservoir._fitted if reservoir else None, self._seed()
        if groups is not None and _data.is_table(X):
            raise ValueError("`groups` is for arrays; name a column of the table with `group=`")
        self._begin(X, y)
        if layers and self._spec():
            raise ValueError(
                "the reservoir brings its own layers and readout; give those to it alone"
            )
        model = _sor.train(
            *self._arguments(X, y, groups), layers, 1 if seed is None else seed, size
        )
        return self._learned(model, X, y)

    def tune(self: Trained, X: Any, y: Any = None, *, trials: int = 100) -> Trained:
        """Fit the best setting within the layers' ranges and lists, or near the best default model.

        It is chosen on held-out data. `spec_` then has it, and `trials_` every trial.
        """
        if self.max_size is not None:
            raise ValueError("`tune` does not keep to `max_size`")
        seed = 1 if self.seed is None else whole("seed", self.seed, 0)
        self._begin(X, y)
        model, table = _sor.tune(*self._arguments(X, y), seed, whole("trials", trials, 1))
        self.trials_ = _data.like(X, table)
        return self._learned(model, X, y)

    def sweep(self, X: Any, y: Any = None, *, test: Any = None) -> Any:
        """Return a row for each point of the grid that the lists in the settings span.

        Each is also scored on `test`, a pair like `X` and `y` or a table. The estimator stays
        as it was.
        """
        blank = type(self)(**self.get_params())
        blank._begin(X, y)
        data, task, grid = blank._arguments(X, y)
        pair = (test, y) if _data.is_table(test) else test
        if grid is None:
            raise ValueError("a sweep needs `layers`, with lists of the values to try")
        return _data.like(X, _sor.sweep(data, task, grid, blank._examples(*pair) if pair else None))

    def _scored(self, X: Any, y: Any) -> _sor.Data:
        return self._inputs(X) if y is None else self._examples(X, y)

    def predictions(self, X: Any, y: Any = None) -> Any:
        """Return the columns of `sor predict`: as a frame like `X`, or else as a dict."""
        return _data.like(X, self._fitted.predictions(self._scored(X, y), None, None))

    def evaluate(self, X: Any, y: Any = None) -> dict[str, Any]:
        """Return the figures of `sor evaluate`. A frame may hold its own targets."""
        return dict(json.loads(self._fitted.evaluate(self._scored(X, y), None, None)))

    def report(self, X: Any, y: Any = None) -> Report:
        """Draw the predictions for `X`, with their errors if there are targets."""
        return Report(self._fitted.report(self._scored(X, y), None, None))

    def session(self) -> _sor.Session:
        """Return the model with a state of its own, to take a row at a time."""
        return self._fitted.session()

    def export(self, path: Path, prefix: str = "net") -> dict[str, int]:
        """Write it as a C99 file. Return its flash, RAM and multiply-adds per step."""
        return dict(
            zip(("flash", "ram", "multiply_adds"), self._fitted.export(path, prefix), strict=True)
        )


def load(path: Path) -> Any:
    """Read a model's or a reservoir's file, as a fitted estimator of its task."""
    model = _sor.Model(pathlib.Path(path).read_bytes())
    task = json.loads(model.describe()).get("task", {"name": None})
    kind = Model._by_task[task.pop("name")]
    estimator = kind(**task.pop("alarm", {}), **task)
    if isinstance(estimator, Estimator):
        estimator._gives_tables = True
    return estimator._adopt(model)
