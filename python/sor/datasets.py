"""The generators of `sor generate`, as arrays of steps x channels.

`seed` selects an instance, and `split` its part, "train" or "test".
"""

import os
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _sor
from ._data import Floats, Path
from ._estimator import whole
from ._spec import to_json

Split: TypeAlias = Literal["train", "test"]


def _generate(
    name: str, options: object, count: int, seed: int, split: Split
) -> tuple[Floats, Floats, list[tuple[int, str | None]]]:
    if split not in ("train", "test"):
        raise ValueError(f"`split` must be 'train' or 'test', not {split!r}")
    return _sor.generate(
        to_json({name: options}), whole("steps", count, 1), whole("seed", seed, 0), split == "test"
    )


def patterns(
    steps: int = 50_000, *, seed: int = 1, split: Split = "train", **shape: Any
) -> tuple[Floats, Floats]:
    """Return red noise with patterns in it, and each pattern's envelope.

    `shape` may set `patterns`, `channels`, `length`, `min_gap`, `max_gap`, `band` and `warp`.
    """
    return _generate("patterns", shape, steps, seed, split)[:2]


def clips(
    sequences: int = 200, *, seed: int = 1, split: Split = "train", **shape: Any
) -> tuple[list[Floats], NDArray[np.str_]]:
    """Return cases of channels x steps with one of the `patterns` in each, and which that is."""
    inputs, _, each = _generate("clips", shape, sequences, seed, split)
    cases = np.split(inputs, np.cumsum([rows for rows, _ in each])[:-1])
    return [case.T for case in cases], np.array([label for _, label in each])


def digits(
    usps: Path, steps: int = 50_000, *, seed: int = 1, split: Split = "train", **layout: int
) -> tuple[Floats, Floats]:
    """Return a string of the handwritten digits in the file `usps`, and an indicator of each.

    `layout` may set `jitter`, `delay` and `duration`.
    """
    return _generate("digits", [layout, os.fspath(usps)], steps, seed, split)[:2]


def narma(steps: int = 50_000, *, seed: int = 1, split: Split = "train") -> tuple[Floats, Floats]:
    """Return the input and the output of the NARMA-10 system."""
    return _generate("narma", {}, steps, seed, split)[:2]


def memory(
    steps: int = 50_000, *, delays: int = 200, seed: int = 1, split: Split = "train"
) -> tuple[Floats, Floats]:
    """Return noise, and that noise from 1 to `delays` steps earlier."""
    return _generate("memory", {"delays": delays}, steps, seed, split)[:2]


def mackey_glass(
    steps: int = 50_000, *, tau: int = 17, seed: int = 1, split: Split = "train"
) -> Floats:
    """Return the Mackey-Glass series with the delay `tau`."""
    return _generate("mackey_glass", {"tau": tau}, steps, seed, split)[0]


def lorenz(
    steps: int = 50_000, *, dt: float = 0.02, seed: int = 1, split: Split = "train"
) -> Floats:
    """Return x, y and z of the Lorenz system, with a row for each `dt`."""
    return _generate("lorenz", {"dt": dt}, steps, seed, split)[0]


def lorenz_96(
    steps: int = 50_000,
    *,
    points: int = 40,
    forcing: float = 8.0,
    dt: float = 0.05,
    seed: int = 1,
    split: Split = "train",
) -> Floats:
    """Return the Lorenz-96 system on a ring of `points`."""
    return _generate(
        "lorenz96", {"points": points, "forcing": forcing, "dt": dt}, steps, seed, split
    )[0]


def kuramoto_sivashinsky(
    steps: int = 50_000,
    *,
    points: int = 128,
    length: float = 100.0,
    dt: float = 0.25,
    seed: int = 1,
    split: Split = "train",
) -> Floats:
    """Return the Kuramoto-Sivashinsky field at `points` on a ring of `length`."""
    return _generate(
        "kuramoto_sivashinsky", {"points": points, "length": length, "dt": dt}, steps, seed, split
    )[0]
