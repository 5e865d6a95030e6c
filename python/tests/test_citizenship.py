"""How the package gets along with scikit-learn, threads, signals, forks and memory."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import sor
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator


@pytest.mark.parametrize("kind", [sor.Classifier, sor.SequenceRegressor])
@pytest.mark.filterwarnings("ignore")
def test_the_checks_of_scikit_learn(kind):
    results = check_estimator(kind(), on_fail=None)
    failed = {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"}
    assert len(results) > 40 and not failed, failed


def test_searches_pipelines_and_clones():
    u, y = sor.datasets.memory(3000, delays=4)
    model = make_pipeline(StandardScaler(), sor.Regressor([sor.Esn(50)]))
    grid = {"regressor__layers__0__leak": [0.02, 1.0], "regressor__readout__ridge": [1e-4]}
    search = GridSearchCV(model, grid, cv=TimeSeriesSplit(2), n_jobs=2).fit(u, y[:, 3])
    assert search.best_params_["regressor__layers__0__leak"] == 1.0 and search.best_score_ > 0.5
    by_hand = make_pipeline(sor.Reservoir([sor.Esn(50, leak=1.0)]), Ridge(1e-3))
    assert cross_val_score(by_hand, u, y, cv=2).min() > 0.3
    for estimator in (
        sor.Forecaster(3, season=7),
        sor.Detector(threshold=0.2),
        sor.AnomalyDetector(seed=2),
    ):
        assert repr(clone(estimator)) == repr(estimator)


def test_a_session_gives_the_batch_answers_across_a_pickle():
    u, y = sor.datasets.narma(600)
    model = pickle.loads(pickle.dumps(sor.Regressor([sor.Esn(30)]).fit(u, y)))
    session = model.session()
    first = [session.step(row) for row in u[:300]]
    session = pickle.loads(pickle.dumps(session))
    np.testing.assert_allclose(
        first + [session.step(list(row)) for row in u[300:]], model.predict(u), atol=1e-3
    )


def fit_and_predict(_):
    u, y = sor.datasets.narma(600)
    return sor.Regressor([sor.Esn(30)]).fit(u, y).predict(u)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by habit")
@pytest.mark.filterwarnings("ignore")
def test_a_forked_child_works_and_the_threads_change_nothing():
    expected = fit_and_predict(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_array_equal(
            pool.map_async(fit_and_predict, [0, 1]).get(60), [expected] * 2
        )
    sor.set_threads(1)
    np.testing.assert_array_equal(fit_and_predict(0), expected)
    sor.set_threads(None)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs signals")
def test_other_threads_run_during_a_fit_and_ctrl_c_stops_it():
    # The fit would take hours, and the timer's thread needs the interpreter's lock to end it.
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        sor.Reservoir([sor.Sor(200, epochs=1_000_000)]).fit(sor.datasets.lorenz(20_000))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory as Linux counts it")
def test_a_large_array_is_not_copied():
    script = """
import resource, numpy as np, sor
u = np.random.default_rng(0).random((4_000_000, 20))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
sor.Regressor([], readout=sor.Readout(ridge=1.0)).fit(u[:, 1:], u[:, 0])
assert 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) < u.nbytes / 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_everything_public_has_a_docstring():
    names = [name for name in sor.__all__ if name != "__version__"]
    for name in names:
        assert getattr(sor, name).__doc__, name
        members = [own for own in dir(getattr(sor, name)) if not own.startswith("_")]
        methods = [getattr(getattr(sor, name), own) for own in members if name != "datasets"]
        assert all(method.__doc__ for method in methods if callable(method)), name
