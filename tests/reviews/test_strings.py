import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egcf.reviews.strings import Strings, Vocabulary


@given(st.lists(st.text()))
def test_strings_survive_selection_packing_and_arrow(values):
    picked = Strings.of(values).take(np.arange(len(values))[::-2])
    assert list(picked) == list(picked.packed()) == list(Strings.from_arrow(picked.to_arrow())) == values[::-2]
    assert picked.packed().data.tobytes() == "".join(values[::-2]).encode()


@pytest.mark.parametrize("overlapping", [False, True])
def test_many_strings_pack_as_few_do(overlapping):
    rng = np.random.default_rng(0)
    column = Strings.of("é" * rng.integers(3) + str(n) * rng.integers(2) for n in range(30_000))
    picked = column.take(rng.integers(30_000, size=20_000))
    if overlapping:
        picked.starts[0], picked.ends[0] = 0, len(column.data)
    assert picked.packed().data.tobytes() == "".join(picked).encode()
    assert list(picked.packed()) == list(picked)


def test_whole_numbers_are_indexed_in_numeric_order():
    assert list(Vocabulary.of(["10", "9", "100", "9"])) == ["9", "10", "100"]


def test_one_look_up_agrees_with_many():
    ids = [*map(str, range(500)), "é", "007"]
    vocabulary, asked = Vocabulary.of(ids), [*ids, "", "500", "zzzzz"]
    together = vocabulary.find(asked)
    assert [Vocabulary(vocabulary.ids).find([name])[0] for name in asked] == together.tolist()
    assert vocabulary.find(Strings.of(asked * 40)).tolist() == together.tolist() * 40
    assert vocabulary.find(["e\u0301"]) == vocabulary.find(["é"])
    assert [vocabulary.ids[n] for n in together[:-3]] == ids
    assert together[-3:].tolist() == [-1, -1, -1]
