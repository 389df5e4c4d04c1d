import tomllib
from dataclasses import replace

import pytest

import egcf
from egcf.errors import SettingError
from egcf.experiments import tuning
from egcf.text.edges import EdgeEncoder


@pytest.fixture(scope="module")
def split(shop):
    return replace(egcf.split(shop), test=None)  # Tuning must have no use for it.


def outcomes(found):
    return [(trial["state"], trial["score"], trial["settings"]) for trial in found.trials]


def test_it_starts_from_the_defaults_prunes_keeps_what_was_given_and_encodes_once(split, monkeypatch):
    fit, calls = EdgeEncoder.fit, []
    monkeypatch.setattr(EdgeEncoder, "fit", lambda *arguments: calls.append(1) or fit(*arguments))
    found = egcf.tune(egcf.EGCFPaper(steps=20, check_every=4, hops=1, width=8), split, 8)
    assert len(calls) == 1
    assert found.trials[0]["settings"] == {"learning_rate": 0.02, "l2": 0.004}
    assert {trial["state"] for trial in found.trials} == {"complete", "pruned"}
    assert all(0.003 <= trial["settings"]["learning_rate"] <= 0.1 for trial in found.trials)
    assert found.score == max(trial["score"] or 0 for trial in found.trials) > found.trials[0]["score"]
    again = egcf.EGCFPaper(**tomllib.loads(found.to_toml())["egcf-paper"]).fit(split.train, validation=split.validation)
    assert (again.settings["hops"], again.held_out["model"]["ndcg"]) == (1, found.score)


def test_a_stopped_study_goes_on_as_if_it_had_not_been(split, tmp_path, monkeypatch):
    whole, learn, calls = egcf.tune(egcf.ItemKNN(), split, 7), egcf.ItemKNN.learn, []

    def stopping(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return learn(*arguments)

    monkeypatch.setattr(egcf.ItemKNN, "learn", stopping)
    with pytest.raises(KeyboardInterrupt):
        egcf.tune(egcf.ItemKNN(), split, 7, work=tmp_path)
    assert outcomes(egcf.tune(egcf.ItemKNN(), split, 7, work=tmp_path)) == outcomes(whole)
    assert len(calls) == 8


def test_a_budget_in_time_stops_it(split, monkeypatch):
    clock = iter(range(0, 1_000, 10))
    monkeypatch.setattr(tuning, "time", type("Clock", (), {"perf_counter": lambda: next(clock)}))
    assert len(egcf.tune(egcf.EASE(), split, seconds=25).trials) == 3


def test_only_what_makes_the_model_what_it_is_stays_fixed():
    assert list(egcf.EASE().search_space()) == ["ridge"]
    assert list(egcf.EASE(recency=True, ridge=3).search_space()) == ["decay"]
    assert egcf.MostPop().search_space() == {}
    assert egcf.NGCF(schedule="paper").search_space()["learning_rate"] == [1e-4, 5e-3]


def test_if_every_trial_fails_the_first_reason_is_given(split):
    with pytest.raises(SettingError, match=r"Every trial.*cannot be cut"):
        egcf.tune(egcf.DGCF(intents=3), split, 2)
