"""Layers with no readout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _sor
from ._estimator import Model


class Reservoir(Model):
    """Layers that learn without labels, and turn inputs into states.

    An estimator's `fit(..., reservoir=...)` adds the `readout` that it was given.
    """

    _task = None

    def fit(self, X: Any, y: Any = None) -> "Reservoir":
        """Draw the layers, and let those that learn do so from `X`. `y` is not used."""
        spec = self._spec()
        if spec is None:
            raise ValueError("a reservoir needs layers, such as [sor.Esn(units=100)]")
        self._begin(X)
        return self._adopt(_sor.pretrain(self._inputs(X), spec))

    def transform(self, X: Any) -> Any:
        """Return the `states`: the units of all layers side by side, the lowest first."""
        return self.states(X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit the layers to `X`, and return its states."""
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return a name for each unit, such as `x1_0`."""
        return np.array(self._fitted.state_names(), dtype=object)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags
