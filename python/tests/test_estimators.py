"""The estimators on arrays and frames, held to the command line and to plain NumPy."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sor

SMALL = [sor.Esn(30)]


def command(folder, line):
    return subprocess.run(
        [sys.executable, "-m", "sor", "-q", *line.split()],
        cwd=folder,
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def sales(days=200):
    dates = pd.date_range("2024-01-01", periods=days)
    week = np.tile([0, 1, 2, 3, 4, 9, 7], days)[:days] + np.random.default_rng(0).normal(
        0, 0.1, days
    )
    return pd.concat(
        [
            pd.DataFrame({"unique_id": name, "ds": dates, "y": size * (10 + week)})
            for name, size in [("a", 1), ("b", 50)]
        ]
    )


def test_models_and_results_are_those_of_the_command_line(tmp_path):
    command(tmp_path, "generate patterns --steps 3000 -o data.parquet")
    command(tmp_path, "train data.parquet -o cli.parquet")
    u, y = sor.datasets.patterns(3000)
    model = sor.Regressor().fit(u, y)
    model.save(tmp_path / "python.parquet")
    for name in "cli", "python":
        command(tmp_path, f"predict {name}.parquet data.parquet -o p.parquet")
        written = pl.read_parquet(tmp_path / "p.parquet")
        np.testing.assert_array_equal(model.predict(u), written.select("^pred_.*$").to_numpy())
        loaded = sor.load(tmp_path / f"{name}.parquet")
        assert loaded.predict(pl.read_parquet(tmp_path / "data.parquet")).equals(written)


@pytest.mark.parametrize(
    "name", ["narma", "memory", "mackey-glass", "lorenz", "lorenz-96", "kuramoto-sivashinsky"]
)
def test_generators_have_the_defaults_of_the_command_line(tmp_path, name):
    command(tmp_path, f"generate {name} --steps 300 -o data.parquet")
    made = getattr(sor.datasets, name.replace("-", "_"))(300)
    expected = pl.read_parquet(tmp_path / "data.parquet").drop("sequence", "step").to_numpy()
    np.testing.assert_array_equal(np.hstack(made) if isinstance(made, tuple) else made, expected)


def test_states_follow_the_equation_with_the_stored_weights():
    u = np.random.default_rng(1).normal(size=(500, 2))
    reservoir = sor.Reservoir(
        [sor.Esn(8, leak=0.3)], spec={"standardize": False, "precision": "f64"}
    )
    states, weights, x = reservoir.fit_transform(u), reservoir.weights(1), np.zeros(8)
    for row, found in zip(u, states, strict=True):
        x = 0.7 * x + 0.3 * np.tanh(weights["w_in"] @ np.r_[1, row] + weights["w"] @ x)
        np.testing.assert_allclose(found, x, atol=1e-10)
    own = sor.Esn(w=weights["w"], w_in=weights["w_in"][:, 1:], bias=weights["w_in"][:, 0], leak=0.3)
    np.testing.assert_allclose(reservoir.set_params(layers=[own], seed=9).fit_transform(u), states)


def test_any_layout_and_any_way_to_give_sequences_has_one_answer():
    u, y = sor.datasets.patterns(1800)
    parts, targets = np.split(u, 3), np.split(y[:, 0], 3)
    expected = sor.Regressor(SMALL).fit(parts, targets).predict(parts)
    assert [part.shape for part in expected] == [(600,)] * 3
    stacked = np.asfortranarray(np.stack(parts))
    np.testing.assert_array_equal(
        sor.Regressor(SMALL).fit(stacked, np.stack(targets)).predict(stacked), expected
    )


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_forecast_of_a_frame_is_a_frame_of_its_kind(kind):
    frame = kind(sales().sample(frac=1, random_state=0))
    ahead = sor.Forecaster(horizon=7, quantiles=[0.5]).fit(frame).forecast(frame)
    assert isinstance(ahead, kind)
    assert list(ahead.columns)[:7] == [
        "sequence",
        "step",
        "ds",
        "horizon",
        "pred_y",
        "lower_y",
        "upper_y",
    ]
    last = pl.DataFrame(ahead).filter(sequence="b")
    assert str(last["ds"][0]).startswith("2024-07-19")
    np.testing.assert_allclose(
        last["q0.5_y"], 50 * (10 + np.array([4, 9, 7, 0, 1, 2, 3])), rtol=0.05
    )


def test_series_and_arrays_are_forecast_too():
    series = sales()[:200].set_index("ds")["y"]
    assert len(sor.Forecaster(7).fit(series).forecast(series)) == 7
    model = sor.Forecaster(7, quantiles=[0.9]).fit(series.to_numpy())
    ahead = model.forecast(series.to_numpy())
    assert (
        ahead.mean.shape == (7,)
        and (ahead.lower < ahead.mean).all()
        and (ahead.quantiles[0.9] < ahead.upper).all()
    )
    assert model.evaluate(series.to_numpy())["coverage"] > 0.8


def test_answers_for_a_shuffled_frame_come_in_its_own_order():
    u, y = sor.datasets.narma(1000)
    frame = pd.DataFrame({"u": u[:, 0]}, index=pd.date_range("2024-01-01", periods=1000, freq="h"))
    order = np.random.default_rng(0).permutation(1000)
    expected = sor.Regressor(SMALL).fit(u, y[:, 0]).predict(u)
    model = sor.Regressor(SMALL).fit(frame.iloc[order], y[order, 0])
    np.testing.assert_allclose(model.predict(frame.iloc[order]), expected[order], atol=1e-6)


@pytest.mark.parametrize("names", [[0, 5, 2], ["rest", "b", "a"], [False, True, True]])
def test_a_detector_keeps_the_type_of_its_labels(names):
    u, y = sor.datasets.patterns(6000, patterns=2)
    labels = np.array(names)[np.c_[np.full(len(y), 0.5), y].argmax(1)]
    for X in u, pd.DataFrame(u):
        model = sor.Detector([sor.Esn(100, leak=0.2)], background=names[0]).fit(X, labels)
        assert (model.predict(X) == labels).mean() > 0.85
        assert (model.classes_[model.predict_proba(X).argmax(1)] == labels).mean() > 0.85
        assert model.score(X, labels) > 0.85
    eager = len(model.set_alarm(threshold=0.2).events(X))
    assert eager != len(model.set_alarm(threshold=0.999).events(X))


def test_cases_may_differ_in_length_and_survive_a_file(tmp_path):
    X, y = sor.datasets.clips(80, patterns=3)
    sor.Classifier().fit(X, y).save(tmp_path / "model.parquet")
    test, labels = sor.datasets.clips(40, patterns=3, split="test")
    assert (sor.load(tmp_path / "model.parquet").predict(test) == labels).mean() > 0.9


def test_anomalies_are_found_scanned_for_and_scored_live():
    wave = np.sin(np.arange(9000) / 5) + np.random.default_rng(0).normal(0, 0.05, 9000)
    wave[7000:7040], truth = 0, np.arange(3000) // 40 == 25
    model = sor.AnomalyDetector().fit(wave[:6000])
    assert (
        model.predict(wave[6000:])[1020] == 1 and model.evaluate(wave[6000:], truth)["vus_pr"] > 0.8
    )
    found = sor.AnomalyDetector().scan(wave, top=1)
    assert found["start"][0] < 7020 < found["end"][0]
    session = model.session()
    live = np.r_[
        np.concatenate([session.step(value) for value in wave[6000:]])[model.lookahead_ :],
        session.finish(),
    ]
    np.testing.assert_allclose(live, model.scores(wave[6000:]), atol=0.01)


def test_pretraining_sweeps_and_tuning():
    u, y = sor.datasets.memory(2000, delays=10)
    layers = [sor.Sor(20), sor.Esn(30)]
    lent = sor.Regressor().fit(u, y, reservoir=sor.Reservoir(layers).fit(u))
    np.testing.assert_array_equal(lent.predict(u), sor.Regressor(layers).fit(u, y).predict(u))
    trials = sor.Regressor([sor.Esn(30, leak=[0.05, 1.0])]).sweep(
        u, y, test=sor.datasets.memory(2000, delays=10, split="test")
    )
    assert trials["test_nrmse"][1] < trials["test_nrmse"][0]
    tuned = sor.Regressor([sor.Esn(30, leak=sor.Range(0.05, 1.0))]).tune(u, y, trials=12)
    assert tuned.spec_["layer"][0]["leak"] > 0.5 and len(tuned.trials_["loss"]) > 12


def test_layers_have_every_key_of_the_spec():
    layers = [sor.Esn(), sor.Sor(), sor.Delay(), sor.Pool()]
    spec = sor.Reservoir(layers).fit(sor.datasets.lorenz(200)).spec_
    for keys, table in zip(
        [*layers, sor.Readout()], [*spec["layer"], spec["readout"]], strict=True
    ):
        assert set(table) - {"kind"} <= set(vars(keys))


def test_models_and_reports_draw_themselves_and_names_stay_text():
    u, y = sor.datasets.narma(1000)
    frame = pl.DataFrame({"u": u[:, 0], "<script>": y[:, 0]})
    model = sor.Regressor(SMALL).fit(frame, "<script>")
    assert "<svg" in model.report(frame).html and "<script>" not in model.report(frame).html
    assert "models compared" in model._repr_html_() and "<script>" not in model._repr_html_()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda u: sor.Regressor().fit(u, u[:50]), "100 steps"),
        (lambda u: sor.Regressor().fit(u * np.inf, u), "infinite"),
        (lambda u: sor.Regressor().fit(u[:0], u[:0]), "0 sample"),
        (lambda u: sor.Regressor().fit([u, u[:, :1]], [u, u]), "same channels"),
        (lambda u: sor.Regressor().predict(u), "not fitted"),
        (lambda u: sor.Regressor(SMALL).fit(u, u).predict(u[:, :1]), "1 channels"),
        (lambda u: sor.Regressor([sor.Esn(leak=7)]).fit(u, u), "`leak` is 7"),
        (lambda u: sor.Regressor([sor.Esn(10**9)]).fit(u, u), "memory"),
        (lambda u: sor.Regressor(["esn"]).fit(u, u), "sor.Esn"),
        (lambda u: sor.Regressor().fit(pl.DataFrame(u)), "with `y`"),
        (lambda u: sor.Forecaster(0).fit(u), "`horizon`"),
        (lambda u: sor.Forecaster(3).fit(u).session().step([1.0]), "1 inputs"),
        (lambda u: sor.Detector().fit(u, u[:, 0]), "continuous"),
        (lambda u: sor.datasets.lorenz(10, dt=-1), "^dt is -1"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_bad_input_is_a_value_error_in_pythons_terms(call, words):
    with pytest.raises(ValueError, match=words) as raised:
        call(np.random.default_rng(0).random((100, 2)))
    assert "--" not in str(raised.value)


@pytest.mark.filterwarnings("ignore")
def test_columns_go_by_their_names_and_a_target_is_never_an_input():
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(draw.normal(size=(600, 3)), columns=["a", "b", "t"])
    model = sor.Regressor(SMALL).fit(frame, frame.t)
    assert model.n_features_in_ == 2 and model.score(frame, frame.t) < 0.3
    assert model.score(frame, np.full(600, 1000.0)) == 0
    assert sor.Regressor(SMALL).fit(frame, frame.a.shift(1)).n_features_in_ == 3
    assert sor.SequenceRegressor().fit(frame, frame.t).n_features_in_ == 2
    assert sor.AnomalyDetector().fit(frame, frame.t).n_features_in_ == 2
    model.fit([frame[:300], frame[300:]], [frame.a[:300], frame.a[300:]])
    expected = model.predict(frame.to_numpy())
    np.testing.assert_array_equal(model.predict([frame[["t", "b", "a"]]])[0], expected)
    np.testing.assert_array_equal(model.predict(frame), expected)
    with pytest.raises(ValueError, match="'NA'"):
        sor.Detector(SMALL).fit(frame, np.resize(["EU", "NA", "AS"], 600))


def test_an_index_tells_series_apart_and_a_long_frame_holds_cases():
    one = sales()[:200].set_index("ds").rename_axis(None)[["y"]]
    both = pd.concat({"a": one, "b": 50 * one})
    assert list(sor.Forecaster(2).fit(both).forecast(both)["sequence"]) == ["a", "a", "b", "b"]
    cases, labels = sor.datasets.clips(40, patterns=2)
    long = pd.concat(pd.DataFrame({"id": k, "v": case[0]}) for k, case in enumerate(cases))
    each = labels[long["id"]]
    assert list(sor.Classifier(sequence="id").fit(long, each).predict(long)["pred_label"]) == list(
        labels
    )
