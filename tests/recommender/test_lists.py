import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egcf.errors import DataError, SettingError
from egcf.recommender.asking import UnknownId
from egcf.recommender.scorers import Unsupported

ITEMS = [f"item-{n:03}" for n in range(1, 151)]
CATEGORY = dict(zip(ITEMS, np.repeat(["Coffee", "Camping", "Baking", "Music", "Garden", "Cycling"], 25), strict=True))
some_items = st.sets(st.sampled_from([*ITEMS, "unknown"]), max_size=40)


@settings(max_examples=60)
@given(
    st.sampled_from(["customer-002", "customer-008", "stranger", "item-040"]),
    st.integers(1, 30),
    st.none() | some_items,
    some_items,
    some_items,
    st.none() | st.lists(st.sampled_from(["Music", "Camping", "Baking", "Toys"])),
    st.booleans(),
)
def test_a_filtered_list_is_the_start_of_the_whole_ranking_filtered(fitted, who, k, allow, deny, retire, kinds, one):
    ask = "similar" if who in ITEMS else "recommend"
    expected, groups = [], {CATEGORY.get(who)}
    for item in getattr(fitted, ask)(who, 150)["item_id"]:
        wanted = (allow is None or item in allow) and (kinds is None or CATEGORY[item] in kinds)
        if wanted and item not in deny | retire and not (one and CATEGORY[item] in groups):
            expected.append(item)
            groups.add(CATEGORY[item])
    where, one_per = None if kinds is None else {"category": kinds}, "category" if one else None
    found = getattr(fitted.update(retire=retire), ask)(who, k, allow=allow, deny=deny, where=where, one_per=one_per)
    assert found["item_id"].tolist() == expected[:k]
    assert found["rank"].tolist() == list(range(1, len(found) + 1))


def test_seen_items_return_only_when_asked_for(fitted):
    own = {review["item_id"] for review in fitted.reviews_of("customer-002")}
    usual, whole = (fitted.recommend("customer-002", 150, include_seen=seen)["item_id"] for seen in (False, True))
    assert set(whole) - set(usual) == own


def test_another_item_file_changes_titles_and_filters_but_no_score(fitted):
    stock = pa.table(
        {
            "sku": ITEMS,
            "title": ITEMS,
            "In Stock": ["Yes", "no", "1.0", "", " TRUE", "0"] * 25,
            "parent": ["", "", "p"] * 50,
        }
    )
    model = fitted.with_items(stock)
    before, after = (each.recommend("customer-002") for each in (fitted, model))
    assert after["score"].equals(before["score"])
    assert after["title"].equals(after["item_id"])
    assert set(model.recommend("stranger", 150, where={"in_stock": True})["item_id"]) == set(ITEMS[::2])
    assert len(model.recommend("stranger", 150, one_per="parent")) == 101
    with pytest.raises(DataError, match="shares no id"):
        fitted.with_items(pa.table({"sku": ["other"]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"colour": "red"}}, "no field 'colour'.*category"),
        ({"one_per": "colour"}, "no field"),
        ({"diversity": 2}, "from 0 to 1"),
        ({"diversity": np.nan}, "from 0 to 1"),
    ],
)
def test_a_bad_option_is_named(fitted, options, message):
    with pytest.raises(SettingError, match=message):
        fitted.recommend_blocks("customer-002", **options)


@pytest.mark.parametrize("kind", ["dense", "sparse", "lightgcn", "ease"])
def test_diversity_keeps_the_best_item_and_reaches_more_categories(of_kind, kind):
    users = list(of_kind(kind).reviews.users)[:60]
    plain, some, much = (of_kind(kind).recommend(users, diversity=amount) for amount in (0, 0.4, 0.8))
    reached = [each["item_id"].map(CATEGORY).groupby(each["user_id"]).nunique().mean() for each in (plain, some, much)]
    assert reached[0] < reached[1] < reached[2]
    assert much.query("rank == 1")["item_id"].equals(plain.query("rank == 1")["item_id"])
    assert not much.duplicated(["user_id", "item_id"]).any()


def test_similar_items_are_of_the_same_category(additive):
    if additive.model == "mostpop":
        with pytest.raises(Unsupported, match="alike"):
            additive.similar("item-001")
        return
    found = additive.similar(k=3)
    assert found.columns.tolist() == ["similar_to", "item_id", "rank", "score", "title"]
    assert (found["similar_to"] != found["item_id"]).all()
    assert (found["similar_to"].map(CATEGORY) == found["item_id"].map(CATEGORY)).mean() > 0.5
    with pytest.raises(UnknownId, match="'gone'"):
        additive.similar("gone")


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_exported_vectors_give_a_graph_models_exported_lists(of_kind, tmp_path, form):
    model = of_kind("paper").update(retire="item-001")
    paths = model.export(tmp_path / "new", 3, form)
    tables = {path.stem: getattr(pd, f"read_{form}")(path) for path in paths}
    lists, users, items = (tables[name] for name in ("recommendations", "user_vectors", "item_vectors"))
    pairs = users.set_index("user_id").loc[lists["user_id"]], items.set_index("item_id").loc[lists["item_id"]]
    np.testing.assert_allclose(np.vecdot(*map(np.array, pairs)), lists["score"], atol=1e-4)
    assert lists["item_id"].tolist() == model.recommend(k=3)["item_id"].tolist()
    assert tables["popular"]["item_id"].tolist() == model.recommend("stranger", 3)["item_id"].tolist()
    assert len(tables["similar"]) == 450
    assert not any("item-001" in set(table.get("item_id", ())) for table in tables.values())


def test_an_export_leaves_only_its_own_tables_and_refuses_anothers_folder(of_kind, tmp_path):
    of_kind("paper").export(tmp_path / "ours", 1)
    of_kind("mostpop").export(tmp_path / "ours", 1, "csv")
    assert {path.name for path in (tmp_path / "ours").glob("[!.]*")} == {"recommendations.csv", "popular.csv"}
    with pytest.raises(SettingError, match="not the folder of an earlier export"):
        of_kind("mostpop").export(tmp_path)
