import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from filelock import FileLock

import egcf
from egcf.errors import ModelFileError
from egcf.files import stamp_of
from egcf.recommender.asking import history_of
from egcf.recommender.recommender import Recommender
from egcf.reviews.strings import digest
from egcf.shop.model_file import WORK_LOCK, WORK_MARKER, ModelFile


def row(user):
    return user, "item-001", "Good.", 5, 1.8e9


def users(path):
    return set(egcf.load(path).reviews.users)


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs an action once, while an update is learning."""

    def plan(action):
        actions, learn = [action], Recommender.update

        def update(model, reviews=None, **changes):
            if reviews and actions:
                actions.pop()()
            return learn(model, reviews, **changes)

        monkeypatch.setattr(Recommender, "update", update)

    return plan


def test_two_updates_at_once_lose_neithers_rows(path, meanwhile):
    waiting, second = threading.Event(), []

    def start_another():
        second.append(pool.submit(ModelFile(path, waiting.set).update, history_of([row("bob")])))
        assert waiting.wait(30)

    meanwhile(start_another)
    with ThreadPoolExecutor() as pool:
        ModelFile(path).update(history_of([row("ann")]))
        second[0].result()
    assert {"ann", "bob"} <= users(path)


def test_a_review_posted_during_an_update_waits_for_the_next(path, meanwhile):
    file = ModelFile(path)
    file.log.add([row("ann")])
    meanwhile(lambda: file.log.add([row("bob")]))
    assert file.update().posted == 1
    assert file.log.waiting(stamp_of(path)).rows == [row("bob")]
    assert file.update().posted == 1
    stamp = stamp_of(path)
    assert (file.update().posted, stamp_of(path)) == (0, stamp)


def test_a_user_erased_during_an_update_is_not_saved(path, meanwhile):
    file = ModelFile(path)
    file.log.add([row("ann"), row("bob")])
    meanwhile(lambda: file.log.erase([digest("ann")]))
    file.update()
    assert users(path) & {"ann", "bob"} == {"bob"}
    assert not file.log.erased(unfinished=True)


def test_a_model_copied_in_during_an_update_is_not_overwritten(path, fitted, meanwhile):
    meanwhile(lambda: shutil.copy(fitted, path))
    with pytest.raises(ModelFileError, match="Another program replaced"):
        ModelFile(path).update(history_of([row("ann")]))
    assert path.read_bytes() == fitted.read_bytes()


def test_an_erasure_holds_when_the_rest_of_the_update_fails(path):
    with pytest.raises(egcf.EgcfError):
        ModelFile(path).update(erase=["customer-002"], items=path.with_name("missing.csv"))
    assert "customer-002" not in users(path)


def test_a_user_erased_in_python_leaves_the_log_too(path):
    file = ModelFile(path)
    file.log.add([row("erin@example.com")])
    egcf.load(path).update(erase="erin@example.com").save(path)
    file.update()
    assert not any(b"erin@" in each.read_bytes() for each in path.parent.iterdir())


def test_the_log_is_as_private_as_the_model(path):
    path.chmod(0o640)
    assert ModelFile(path).log.path.stat().st_mode & 0o777 == 0o640


def test_a_damaged_or_newer_log_is_refused_by_name(path):
    log = ModelFile(path).log.path
    with closing(sqlite3.connect(log)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(ModelFileError, match=r"posted was written by a newer egcf"):
        ModelFile(path).update()
    log.write_text("Something else, " * 100)
    with pytest.raises(ModelFileError, match=r"posted is damaged"):
        ModelFile(path).update()


def test_erasing_a_user_removes_the_reviews_that_an_unfinished_fit_on_workers_left(path):
    (work := ModelFile(path).beside("work")).mkdir()
    (work / WORK_MARKER).touch()
    with FileLock(work / WORK_LOCK):
        ModelFile(path).update(erase=["customer-003"])
    assert work.exists()  # Under a fit that is still running.
    ModelFile(path).update(erase=["customer-002"])
    assert not work.exists()
