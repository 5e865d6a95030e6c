"""The peer for learning: an SOR in float32 Numba, with units in every inner loop."""

import numba
import numpy as np
from numpy.typing import NDArray

Single = NDArray[np.float32]
Double = NDArray[np.float64]

ALPHA, BETA, LEAK = np.float32(20.0), np.float32(0.03), np.float32(0.15)
RATES = 0.1, 0.003


def lattice_columns(units: int) -> int:
    return round((2 * units) ** 0.5)


def widths(units: int, rule: str) -> tuple[float, float]:
    return 0.4 * lattice_columns(units) if rule == "som" else units / 4, 0.1


@numba.njit(fastmath=True)
def respond(weights: Single, z: Single, inputs: int, exponent: Single) -> None:
    """Equations 3 and 2. `z` is the input and then the state; `weights` has a column per unit."""
    exponent[:] = 0
    for j in range(len(z)):
        scale, value = ALPHA if j < inputs else BETA, z[j]
        for i in range(len(exponent)):
            gap = weights[j, i] - value
            exponent[i] -= scale * gap * gap
    for i in range(len(exponent)):
        z[inputs + i] += LEAK * (np.exp(max(exponent[i], np.float32(-60))) - z[inputs + i])


@numba.njit(fastmath=True)
def organize(weights: Single, u: Single, columns: int, width: tuple[float, float]) -> None:
    """Equations 4 to 6: a SOM, or a neural gas if `columns` is 0."""
    (steps, inputs), units = u.shape, weights.shape[1]
    z = np.zeros(inputs + units, np.float32)
    x, pull = z[inputs:], np.zeros(units, np.float32)
    rows = (np.arange(units) // max(columns, 1)).astype(np.float32)
    places = (np.arange(units) % max(columns, 1)).astype(np.float32)
    rate, reach = RATES[0], width[0]
    slowing, narrowing = (RATES[1] / rate) ** (1 / steps), (width[1] / reach) ** (1 / steps)
    for n in range(steps):
        z[:inputs] = u[n]
        respond(weights, z, inputs, pull)
        if columns:
            best, steepness = np.argmax(x), np.float32(-1 / reach**2)
            for i in range(units):
                distance = abs(rows[i] - rows[best]) + abs(places[i] - places[best])
                pull[i] = distance * distance * steepness
        else:
            pull[:] = 0
            for j in range(units):
                other = x[j]
                for i in range(units):
                    pull[i] += np.float32(other > x[i])
            pull *= np.float32(-1 / reach)
        for i in range(units):
            pull[i] = np.float32(rate) * np.exp(max(pull[i], np.float32(-30)))
        for j in range(len(z)):
            value = z[j]
            for i in range(units):
                weights[j, i] += pull[i] * (value - weights[j, i])
        rate, reach = rate * slowing, reach * narrowing


def learn(inputs: Double, units: int, rule: str, seed: int) -> Single:
    weights = np.random.default_rng(seed).random((inputs.shape[1] + units, units), np.float32)
    columns = lattice_columns(units) if rule == "som" else 0
    organize(weights, inputs.astype(np.float32), columns, widths(units, rule))
    return weights


def states(weights: Single, inputs: Double) -> Double:
    channels, units = inputs.shape[1], weights.shape[1]
    z, scratch = np.zeros(len(weights), np.float32), np.zeros(units, np.float32)
    all_states = np.empty((len(inputs), units))
    for n, row in enumerate(inputs):
        z[:channels] = row
        respond(weights, z, channels, scratch)
        all_states[n] = z[channels:]
    return all_states
