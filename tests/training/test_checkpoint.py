import pandas as pd
import pytest

import egcf
from egcf.training import checkpoint, loop


class Killed(BaseException):
    pass


@pytest.fixture
def steps_taken(monkeypatch):
    """Counts steps; setting `["limit"]` stops the fit there, as a kill would."""
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    take_step, count = loop._Run.take_step, {"steps": 0, "limit": None}

    def counted(*arguments):
        if count["steps"] == count["limit"]:
            count["limit"] = None
            raise Killed
        count["steps"] += 1
        return take_step(*arguments)

    monkeypatch.setattr(loop._Run, "take_step", counted)
    return count


@pytest.mark.parametrize(
    "model",
    [
        egcf.EGCF(steps=6, check_every=2, width=8),
        egcf.GAT(steps=6, check_every=2, width=8, averaging=3),
        egcf.ConvMF(steps=3, width=4, filters=2, document_words=10),
    ],
    ids=lambda model: model.name,
)
def test_a_fit_resumes_to_the_same_model_and_repeats_no_step(model, shop, steps_taken, tmp_path):
    whole = model.fit(shop)
    total = steps_taken["steps"]
    for limit in {model.settings.steps - 1, min(model.settings.steps, total - 1), total - 1}:
        steps_taken.update(steps=0, limit=limit)
        with pytest.raises(Killed):
            model.fit(shop, checkpoint=tmp_path / str(limit))
        resumed = model.fit(shop, checkpoint=tmp_path / str(limit))
        assert steps_taken["steps"] == total
        assert (resumed.settings, resumed.held_out) == (whole.settings, whole.held_out)
        pd.testing.assert_frame_equal(resumed.recommend(), whole.recommend(), check_exact=True)


@pytest.mark.parametrize("change", ["data", "setting", "damage"])
def test_another_jobs_checkpoint_is_not_used(change, shop, steps_taken, tmp_path):
    model, path = egcf.LightGCN(steps=4, width=8), tmp_path / "checkpoint"
    model.fit(shop, checkpoint=path)
    if change == "damage":
        path.write_bytes(path.read_bytes()[:-9])
    model, shop = model.changed(l2=0.5) if change == "setting" else model, shop.take(shop.user > -(change != "data"))
    steps_taken["steps"] = 0
    model.fit(shop, checkpoint=path)
    assert steps_taken["steps"] == 8


def test_a_short_fit_writes_no_checkpoint(shop, tmp_path):
    egcf.LightGCN(steps=2, width=8).fit(shop, checkpoint=tmp_path / "checkpoint")
    assert not list(tmp_path.iterdir())
