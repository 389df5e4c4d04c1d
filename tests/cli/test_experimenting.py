import json
import tomllib

import pandas as pd
import pytest

import egcf
from egcf.experiments import comparison, paper
from egcf.reviews.fingerprint import fingerprint


@pytest.fixture(autouse=True)
def _quick_and_apart(monkeypatch, tmp_path):
    monkeypatch.setenv("EGCF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(comparison, "isolated", lambda jobs, function, *arguments: (function(*arguments), 0.5))


@pytest.mark.parametrize("form", ["parquet", "csv", "jsonl"])
def test_split_writes_parts_that_read_back_as_the_same_rows(run, shop, tmp_path, form):
    printed = run("split", "reviews.csv", "--core", 3, "--top-items", 100, "-o", tmp_path / "parts", "--format", form)
    expected = egcf.split(egcf.prepare(shop, top_items=100, core=3))
    for name, part in vars(expected).items():
        assert fingerprint(egcf.read_reviews(tmp_path / f"parts/{name}.{form}")) == fingerprint(part)
        assert f"{len(part):,}" in printed.out
    assert "already holds parts" in run("split", "reviews.csv", "-o", tmp_path / "parts", status=2).err


def test_what_tune_writes_feeds_fit(run, tmp_path):
    told = run("tune", "reviews.csv", "--model", "itemknn", "--trials", 3, "-o", tmp_path / "best.toml").err
    assert told.count("itemknn, trial") == 3
    run("fit", "reviews.csv", "--config", tmp_path / "best.toml", "-o", tmp_path / "model")
    fitted = egcf.load(tmp_path / "model")
    assert fitted.model == "itemknn"
    assert tomllib.loads((tmp_path / "best.toml").read_text())["itemknn"].items() < fitted.settings.items()


def test_compare_gives_what_evaluate_does_and_resumes(run, tmp_path):
    command = "compare", "reviews.csv", "--model", "ease recency=true", "--model", "itemknn", "--set", "ridge=30"
    found = json.loads(run(*command, "--format", "json").out)
    alone = run(
        "evaluate", "reviews.csv", "--model", "ease", "--set", "ridge=30", "--set", "recency=true", "--format", "json"
    )
    assert found["results"][0]["metrics"] == json.loads(alone.out)["metrics"]
    assert [(pair["a"], pair["b"]) for pair in found["significance"]] == [("ease recency=true", "itemknn")] * 8
    assert run(*command, "-o", tmp_path / "rows.csv").err.count("from an earlier run") == 2
    assert pd.read_csv(tmp_path / "rows.csv")["model"].tolist() == ["ease recency=true", "itemknn"]
    assert "earlier run" not in run(*command, "--split", "time").err
    assert "None of the models has a setting 'hops'" in run(*command, "--set", "hops=1", status=2).err


def test_a_failure_gives_status_1_after_the_results_and_no_password_is_saved(run, tmp_path):
    models, secret = ("--model", "mostpop", "--model", "ease memory_gib=1e-9"), "postgresql://me:hunter2@db/shop"
    printed = run("compare", "reviews.csv", *models, "--database", secret, "--report", tmp_path / "r.html", status=1)
    assert ("mostpop" in printed.out, "failed. Fitting ease" in printed.err) == (True, True)
    assert "egcf compare reviews.csv" in (page := (tmp_path / "r.html").read_text())
    assert "hunter2" not in page


def test_score_reads_lists_that_recommend_wrote(run, tmp_path):
    run("split", "reviews.csv", "-o", tmp_path)
    run("fit", tmp_path / "train.parquet", "--model", "mostpop", "-o", tmp_path / "model")
    run("recommend", tmp_path / "model", "--all", "-o", tmp_path / "lists.csv")
    theirs = run("score", tmp_path / "lists.csv", "reviews.csv", "--format", "json").out
    ours = run("evaluate", "reviews.csv", "--model", "mostpop", "--format", "json").out
    assert json.loads(theirs)["metrics"] == json.loads(ours)["metrics"]


def test_paper_knows_a_split_by_its_rows_and_not_its_name(run, shop, tmp_path, monkeypatch):
    run("split", "reviews.csv", "-o", tmp_path / "splits/renamed")
    run("split", "reviews.csv", "-o", tmp_path / "splits/shop", "--split", "time")
    chosen = {"ease": {"ridge": 7}, "egcf-paper": {"steps": 2, "width": 8}}
    entry = {"rows": fingerprint(*vars(egcf.split(shop)).values()), "settings": chosen, "published_ndcg": {"ease": 0.5}}
    monkeypatch.setattr(paper, "known_splits", lambda: {"shop": entry})
    monkeypatch.setattr(paper, "MODELS", list(chosen))
    monkeypatch.setattr(egcf.EGCFPaper, "preset", chosen["egcf-paper"])
    run("paper", tmp_path / "splits", "-o", tmp_path / "out", "--jobs", 1)
    summary = pd.read_csv(tmp_path / "out/summary.csv", index_col="Model")
    assert list(summary) == ["renamed", "renamed ÷ published", "shop"]
    expected = egcf.evaluate(egcf.EASE(ridge=7), egcf.split(shop)).metrics["ndcg@10"]
    assert summary.loc["ease"].tolist()[:2] == pytest.approx([expected, 2 * expected])
    assert pd.read_csv(tmp_path / "out/shop/sweep_hops.csv")["hops"].tolist() == [1, 2, 3, 4]
    assert "other things" in run("paper", tmp_path / "splits", "-o", tmp_path, status=2).err


def test_the_packaged_settings_are_for_the_papers_splits(data):
    for name, entry in paper.known_splits().items():
        parts = [egcf.read_reviews(data / f"paper/{name}/{part}.tsv.gz") for part in ("train", "validation", "test")]
        assert entry["rows"] == fingerprint(*parts)
        assert all(paper.model_class(model)(**settings) for model, settings in entry["settings"].items())
