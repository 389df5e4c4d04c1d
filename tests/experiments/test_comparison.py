import json
import os
import signal

import numpy as np
import pandas as pd
import pytest

import egcf
from egcf.errors import SettingError
from egcf.experiments import comparison
from egcf.experiments.smoothing import likeness_by_hop
from egcf.experiments.tables import Cell, Table, tables_of

ODD = "<script>window.ran=1</script> $x_1$ & =|"


@pytest.fixture(scope="module")
def split(shop_tables):
    return egcf.split(egcf.read_reviews(shop_tables[0], text_col=""))


@pytest.fixture(scope="module")
def found(split):
    """In this process, which is quicker; `test_a_killed_run…` has real ones."""
    models = {
        "ease": egcf.EASE(),
        ODD: egcf.LightGCN(steps=20, check_every=5, width=8, hops=2, learning_rate=0.003),
        "mostpop": egcf.MostPop(),
        "refused": egcf.EASE(memory_gib=1e-9),
        "rmg": egcf.RMG(),
    }
    lists = egcf.MostPop().fit(split.train).recommend()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(comparison, "isolated", lambda jobs, function, *arguments: (function(*arguments), 0.5))
        return egcf.compare(models, split, seeds=2, trials=2, sweep={"hops": ["1", 2]}, lists={"theirs": lists})


def test_results_are_means_over_seeds_of_what_evaluate_gives(found, split):
    assert [result.name for result in found.results] == ["ease", ODD, "mostpop", "theirs"]
    graph = found.results[1]
    settings = graph.runs[0].settings | {"steps": 20}
    alone = [egcf.evaluate(egcf.LightGCN(**settings | {"seed": seed}), split).metrics["ndcg@10"] for seed in (0, 1)]
    assert alone[0] != alone[1]
    assert graph.metrics["ndcg@10"] == pytest.approx(np.mean(alone))
    assert graph.to_dict()["margin_over_seeds"]["ndcg@10"] == pytest.approx(12.7062 * np.ptp(alone) / 2, rel=1e-4)
    assert [len(result.tuning) for result in found.results] == [2, 2, 0, 0]
    assert found.results[2].metrics == pytest.approx(found.results[3].metrics)
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_model_that_fails_or_lacks_text_is_named_and_the_rest_go_on(found):
    assert list(found.failures) == ["refused"]
    assert "memory_gib" in found.failures["refused"]
    assert "needs a text column" in found.skipped["rmg"]


def test_groups_add_up_to_the_whole(found):
    ease = found.results[0]
    for kind, metric in (("user_activity", "ndcg@10"), ("item_popularity", "recall@10")):
        groups = pd.DataFrame(ease.groups[kind])
        assert len(groups) == 4
        assert np.average(groups["value"], weights=groups["count"]) == pytest.approx(ease.metrics[metric])


def test_a_sweep_changes_one_setting_of_the_tuned_model(found):
    one, two = found.sweeps
    assert (one.value, two.value, two.result.metrics) == (1, 2, found.results[1].metrics)
    assert [row["hop"] for row in one.result.likeness] == [0, 1]
    assert one.result.runs[0].settings["l2"] == two.result.runs[0].settings["l2"]


def test_likeness_is_the_mean_cosine_of_each_hops_vectors(split):
    fitted = egcf.LightGCN(steps=2, width=8, hops=1).fit(split.train)
    train, r = fitted.reviews, fitted.reviews.matrix().toarray()
    first = r.T @ (fitted.scorer.user[:, 0] / np.sqrt(train.user_degree)[:, None])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    apart = 1 - np.eye(len(first))
    expected = [np.average(first @ first.T, weights=pairs * apart) for pairs in (r.T @ r, 1)]
    assert [likeness_by_hop(fitted)[1][name] for name in ("neighbours", "all")] == pytest.approx(expected, abs=1e-4)


def test_the_best_is_starred_only_if_it_beats_every_other(found):
    tables = tables_of(found)
    ndcg, gini = tables["accuracy"].columns["nDCG"], tables["novelty"].columns["Gini"]
    assert (ndcg[0].place, ndcg[0].star) == (1, True)
    assert sum(cell.star for cell in ndcg + gini) == 1
    assert not found.beats_all("mostpop", "ndcg@10")


def test_tables_keep_names_as_text(found, tmp_path):
    table = Table("T", "n", {"Model": [Cell("a_b|<i>&\\input")], "x": [Cell(0.5, place=1, star=True)]})
    assert r"| a\_b\|\<i\>\&\\input | **0.5000**\* |" in table.markdown()
    assert r"a\_b$|$$<$i$>$\&\textbackslash{}input & \textbf{0.5000}$^{*}$ \\" in table.latex()
    found.save_tables(tmp_path)
    assert len(list(tmp_path.iterdir())) == 3 * 7
    assert pd.read_csv(tmp_path / "accuracy.csv")["nDCG"].tolist() == pytest.approx(
        found.to_pandas()["ndcg@10"].tolist()
    )


def test_a_wrong_sweep_is_refused_before_any_work(split):
    with pytest.raises(SettingError, match="hops=0"):
        egcf.compare([egcf.LightGCN()], split, sweep={"hops": [1, 0]})
    with pytest.raises(SettingError, match="None of the models"):
        egcf.compare([egcf.EASE()], split, sweep={"hops": [1]})


def test_a_killed_run_costs_only_itself_and_a_rerun_does_only_that(split, tmp_path):
    flag = tmp_path / "kill"

    class Fragile(egcf.MostPop):
        name = "fragile"

        def learn(self, task, settings):
            if flag.exists():
                os.kill(os.getpid(), signal.SIGKILL)
            np.ones(2**29, np.uint8).sum()
            return super().learn(task, settings)

    flag.touch()
    first = egcf.compare([Fragile(), egcf.MostPop()], split, jobs=2, work=tmp_path)
    assert "ended early" in first.failures["fragile"]
    flag.unlink()
    fragile, mostpop = egcf.compare([Fragile(), egcf.MostPop()], split, work=tmp_path).results
    assert mostpop.to_dict() == first.results[0].to_dict()
    assert fragile.metrics == mostpop.metrics
    assert fragile.peak_gib > mostpop.peak_gib + 0.3


@pytest.mark.slow
def test_the_report_opens_in_a_browser_with_nothing_from_outside(found, browser, tmp_path):
    found.report(tmp_path / "report.html")
    page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    accuracy = page.locator("table").first
    assert accuracy.locator("td:first-child").all_inner_texts() == ["ease", ODD, "mostpop", "theirs"]
    assert accuracy.locator("td:nth-child(3) b").inner_text() == f"{found.results[0].metrics['ndcg@10']:.4f}"
    assert found.method["data_hash"] in page.inner_text("body")
    assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 390]
