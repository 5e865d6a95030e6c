"""The tables of a spec, as objects. A key that is left as None takes its default."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike


@dataclasses.dataclass(frozen=True)
class Range:
    """The values that `tune` may give a setting: from `min` to `max`, on a log scale if `log`."""

    min: float
    max: float
    log: bool = False


# A list is for `sweep` or `tune`, and a range for `tune`.
Count: TypeAlias = int | Sequence[int] | Range | None
Number: TypeAlias = float | Sequence[float] | Range | None
Word: TypeAlias = str | Sequence[str] | None
Flag: TypeAlias = bool | Sequence[bool] | None

MATRICES = "w", "w_in", "bias", "state"


class Keys:
    """Shows only the keys that were given."""

    def given(self) -> dict[str, Any]:
        """Return the keys that are not None."""
        return {key: value for key, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        keys = ", ".join(f"{key}={value!r}" for key, value in self.given().items())
        return f"{type(self).__name__}({keys})"


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Layer(Keys):
    """The keys of every layer, which say how it is placed in the stack."""

    kind: ClassVar[str]
    repeat: Count = None
    source: Count = None
    copies: Count = None
    dilation: Count = None
    octaves: Count = None
    view: Word = None
    squash: Flag = None


@dataclasses.dataclass(frozen=True, repr=False)
class Esn(Layer):
    """An echo state network: x(n) = (1 - leak) x(n-1) + leak tanh(W_in [1; u(n)] + W x(n-1)).

    `w`, `w_in`, `bias` and `state` take your own arrays in place of drawn ones.
    """

    kind = "esn"
    units: Count = None
    _: dataclasses.KW_ONLY
    leak: Number = None
    leak_spread: Number = None
    input_scaling: Number = None
    input_spread: Number = None
    bias_scaling: Number = None
    spectral_radius: Number = None
    topology: Word = None
    connectivity: Number = None
    input_connectivity: Number = None
    activation: Word = None
    learn: Word = None
    epochs: Count = None
    rate_start: Number = None
    rate_end: Number = None
    sigma: Number = None
    w: ArrayLike | None = None
    w_in: ArrayLike | None = None
    bias: ArrayLike | None = None
    state: ArrayLike | None = None


@dataclasses.dataclass(frozen=True, repr=False)
class Sor(Layer):
    """A self-organized reservoir: radial-basis units that learn from the inputs alone."""

    kind = "sor"
    units: Count = None
    _: dataclasses.KW_ONLY
    leak: Number = None
    alpha: Number = None
    sharpness: Number = None
    beta: Number = None
    learn: Word = None
    init: Word = None
    epochs: Count = None
    lattice_columns: Count = None
    rate_start: Number = None
    rate_end: Number = None
    width_start: Number = None
    width_end: Number = None


@dataclasses.dataclass(frozen=True, repr=False)
class Delay(Layer):
    """The last `lags` inputs, and every product of up to `degree` of them."""

    kind = "delay"
    lags: Count = None
    degree: Count = None


@dataclasses.dataclass(frozen=True, repr=False)
class Pool(Layer):
    """Running statistics of each channel, which fade over `span` steps and over longer spans."""

    kind = "pool"
    span: Number = None
    _: dataclasses.KW_ONLY
    spans: Count = None
    ratio: Number = None
    statistics: Word = None


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Readout(Keys):
    """The linear readout. With no `ridge`, validation chooses one."""

    layers: Word = None
    input: Flag = None
    washout: Count = None
    ridge: Number = None
    loss: Word = None
    standardize: Flag = None
    opening: Flag = None
    rows: Count = None
    average: Flag = None
    relative: Flag = None
    interval: Number = None
    forgetting: Number = None
    epochs: Count = None
    units: Count = None


def _plain(value: Any) -> Any:
    if isinstance(value, Range):
        return vars(value)
    if isinstance(value, Keys):
        return _table(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise ValueError(f"a setting cannot be of type {type(value).__name__}")


def _table(keys: Keys | Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(keys, Keys | Mapping):
        raise ValueError(f"a layer must be one such as sor.Esn(units=100), not {keys!r}")
    table = dict(keys) if isinstance(keys, Mapping) else keys.given()
    for name in set(MATRICES) & set(table):
        dense = table[name].toarray() if hasattr(table[name], "toarray") else table[name]
        rows = np.atleast_2d(np.asarray(dense, dtype=float)).tolist()
        table[name] = "".join(" ".join(map(repr, row)) + "\n" for row in rows)
    return {"kind": keys.kind, **table} if isinstance(keys, Layer) else table


def to_json(settings: object) -> str:
    """Write `settings` for the extension module."""
    try:
        return json.dumps(settings, default=_plain, allow_nan=False)
    except ValueError as error:
        raise ValueError(f"the settings are not valid: {error}") from None


def spec_of(
    layers: Sequence[Layer] | Layer | None,
    readout: Readout | None,
    spec: Mapping[str, Any] | None,
    seed: int | None,
) -> str | None:
    """Return the spec as JSON, or None if nothing of it was given."""
    if layers is None and readout is None and spec is None:
        return None
    if not isinstance(spec or {}, Mapping):
        raise ValueError("`spec` must be a dict; `tomllib.load` reads a file into one")
    keys = dict(spec or {})
    if layers is not None:
        each: Any = layers if isinstance(layers, list | tuple) else [layers]
        keys["layer"] = [_table(layer) for layer in each]
    if readout is not None:
        keys["readout"] = _table(readout)
    return to_json(keys if seed is None else {**keys, "seed": seed})
