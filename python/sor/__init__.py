"""Reservoir computing for time series: forecasts, detectors and classifiers with no tuning."""

from . import datasets
from ._estimator import Model, load
from ._forecaster import Forecast, Forecaster
from ._report import Report, report
from ._reservoir import Reservoir
from ._sequences import Classifier, SequenceRegressor
from ._sor import VERSION as __version__
from ._sor import Session, set_threads
from ._spec import Delay, Esn, Pool, Range, Readout, Sor
from ._steps import AnomalyDetector, Detector, Regressor

__all__ = [
    "AnomalyDetector",
    "Classifier",
    "Delay",
    "Detector",
    "Esn",
    "Forecast",
    "Forecaster",
    "Model",
    "Pool",
    "Range",
    "Readout",
    "Regressor",
    "Report",
    "Reservoir",
    "SequenceRegressor",
    "Session",
    "Sor",
    "__version__",
    "datasets",
    "load",
    "report",
    "set_threads",
]
