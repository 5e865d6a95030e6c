"""From what a caller passes to what the extension module reads, and back."""

import os
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _sor

Floats: TypeAlias = NDArray[np.float64]
Names: TypeAlias = str | Sequence[str] | None
Path: TypeAlias = str | os.PathLike[str]


class NotNumbers(ValueError, TypeError):
    """Bad input, which scikit-learn expects to be a TypeError."""


def library_of(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def is_frame(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def is_table(data: object) -> bool:
    """Whether it has named columns, among which roles are found."""
    return is_frame(data) or is_path(data)


def are_names(y: Any, data: Any) -> bool:
    """Whether `y` names columns of `data`, and does not hold a value for each row."""
    if isinstance(y, str | int):
        return True
    if type(y).__name__ == "Index":
        return is_frame(data) and set(y) <= set(data.columns)
    if not isinstance(y, list | tuple) or not all(isinstance(name, str) for name in y):
        return False
    return is_path(data) or is_frame(data) and len(y) != len(data)


def listed(names: Any) -> list[str]:
    each = [] if names is None else [names] if np.ndim(names) == 0 else names
    return [str(name) for name in each]


def holds(frame: Any, name: Any, values: Any) -> bool:
    """Whether `frame` has a column `name` of just these `values`."""
    if not is_frame(frame) or not isinstance(name, str) or name not in list(frame.columns):
        return False
    own, other = np.asarray(frame[name]), np.asarray(values).reshape(-1)
    if own.dtype.kind in "fiub" and other.dtype.kind in "fiub":
        return np.array_equal(own, other, equal_nan=True)
    return np.array_equal(own.astype(str), other.astype(str))


def with_own_columns(frame: Any) -> Any:
    """Make a column of a pandas index that says something, and drop any other."""
    if library_of(frame) != "pandas":
        return frame
    pandas = sys.modules["pandas"]
    if isinstance(frame.index, pandas.PeriodIndex):
        frame = frame.to_timestamp()
    kept = {}
    for place, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(place)
        if name is None and isinstance(level, pandas.DatetimeIndex):
            name = "time"
        elif name is None and place < frame.index.nlevels - 1:
            name, level = "sequence" if place == 0 else f"level_{place}", level.astype(str)
        if name is not None and name not in frame.columns:
            kept[name] = pandas.Series(level)
    frame = frame.reset_index(drop=True)
    frame = pandas.concat([pandas.DataFrame(kept), frame], axis=1) if kept else frame
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pandas.PeriodDtype):
            frame[name] = frame[name].dt.to_timestamp()
    return frame.rename(columns=str)


def like(data: object, table: _sor.Table) -> Any:
    """Return `table` as a frame of the kind of `data`, or else as a dict of its columns."""
    library = library_of(data)
    if library == "polars":
        return sys.modules["polars"].DataFrame(table)
    if library in ("pandas", "pyarrow"):
        import pyarrow

        return pyarrow.table(table).to_pandas() if library == "pandas" else pyarrow.table(table)
    return table.to_dict()


def floats(values: Any, name: str) -> Floats:
    """Return `values` as float64, with no copy if they are that already."""
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is sparse, and only dense data is supported; use .toarray()")
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds times; pass a data frame, in which those have a column")
    try:
        return np.require(array, np.float64, "A")
    except (TypeError, ValueError) as error:
        wanted = "numbers, with NaN for a missing one, or be a frame in memory"
        raise NotNumbers(f"{name} must hold {wanted}: {error}") from None


def _check_size(array: Floats, name: str) -> Floats:
    if array.size == 0:
        what = "sample" if len(array) == 0 else "feature"
        raise ValueError(
            f"{name} has 0 {what}(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    return array


def is_several(values: Any) -> bool:
    """Whether it is a list of sequences, and not one sequence written as a list of rows."""
    return (
        isinstance(values, list | tuple)
        and len(values) > 0
        and (
            np.ndim(values[0]) == 2
            or np.ndim(values[0]) == 1
            and not isinstance(values[0], list | tuple)
        )
    )


def sequences(values: Any, name: str) -> list[Floats]:
    """Return arrays of sequences x steps x channels, for a task with an answer at each step."""
    arrays = []
    for one in values if is_several(values) else [values]:
        array = floats(one, name)
        if not 1 <= array.ndim <= 3:
            raise ValueError(f"{name} must be (steps, channels), and has the shape {array.shape}")
        array = _check_size(array, name)
        arrays.append(
            array[None, :, None] if array.ndim == 1 else array[None] if array.ndim == 2 else array
        )
    return arrays


def as_given(rows: NDArray[Any], values: Any) -> Any:
    """Cut `rows` into the sequences of `values`, as those were given."""
    if is_several(values):
        return np.split(rows, np.cumsum([len(one) for one in values])[:-1])
    if not is_table(values) and np.ndim(values) == 3:
        return rows.reshape(*np.shape(values)[:2], *rows.shape[1:])
    return rows


def cases(values: Any, name: str) -> list[Floats]:
    """Return arrays of sequences x steps x channels, for a task with an answer for each."""
    if isinstance(values, list | tuple) and values and np.ndim(values[0]) > 0:
        each = [np.atleast_2d(_check_size(floats(one, name), name)) for one in values]
        if any(one.ndim > 2 for one in each):
            raise ValueError(f"each case of {name} must be (channels, steps) or (steps,)")
        return [one.T[None] for one in each]
    array = floats(values, name)
    if array.ndim not in (2, 3):
        raise ValueError(
            f"{name} must be (cases, channels, steps) or (cases, steps), and has the shape "
            f"{array.shape}. Reshape your data, with X[None] if it is one case."
        )
    array = _check_size(array, name)
    return [array[:, :, None] if array.ndim == 2 else array.transpose(0, 2, 1)]


def in_order(rows: NDArray[Any], origins: Floats | None, count: int) -> NDArray[Any]:
    """Put `rows` back in the order of the `count` rows of a frame, from which they came."""
    if origins is None or np.array_equal(origins, np.arange(count)):
        return rows
    is_recorded = ~np.isnan(origins)
    if is_recorded.sum() != count:
        raise ValueError(
            "some rows repeat a time, and so have no answer of their own; drop those, name the "
            "columns that tell series apart with `sequence=`, or pass time='none'"
        )
    return rows[is_recorded][np.argsort(origins[is_recorded])]


def label_text(label: Any) -> str:
    """Write a label as a file's would be read."""
    if isinstance(label, bool | np.bool_):
        return str(bool(label)).lower()
    return (
        str(int(label)) if isinstance(label, float | np.floating) and label % 1 == 0 else str(label)
    )


def labels(y: Any) -> tuple[NDArray[Any], Floats]:
    """Return the classes in order, and each label's place among them or NaN if it is missing."""
    values = np.asarray(y)
    if values.dtype.kind == "O":
        is_missing = [label is None or str(label) in ("nan", "<NA>", "NaT") for label in values]
        is_known = ~np.array(is_missing, dtype=bool)
        known = np.array(values[is_known].tolist())
    else:
        is_known = values == values
        known = values[is_known]
    if known.dtype.kind in "fc" and not np.all(
        np.isfinite(known) & (floats(known, "y").round() == known)
    ):
        raise ValueError("Unknown label type: y is continuous, where classes are needed")
    classes, places = np.unique(known, return_inverse=True)
    codes = np.full(len(values), np.nan)
    codes[is_known] = places
    return classes, codes
