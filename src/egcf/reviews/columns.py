"""Which column plays which role."""

from __future__ import annotations

import re
from collections.abc import Sequence

from egcf.errors import DataError


def _each(stems: str, endings: str) -> str:
    return " ".join(stem + ending for stem in stems.split() for ending in endings.split())


_PEOPLE = "user customer reviewer author buyer member client shopper visitor account"
_THINGS = "business movie book game app listing recipe article hotel restaurant beer song track"

# For each role, names from the likeliest down. Names in one string are equally likely.
NAMES = {
    "user": [
        _each("user customer reviewer", "id"),
        _each(_PEOPLE, "id uuid key number no") + " uid steamid",
        _each(_PEOPLE, "email emailaddress") + " email emailaddress",
        _PEOPLE,
        _each(_PEOPLE, "name") + " profilename displayname nickname",
    ],
    "item": [
        "parentasin",
        "itemid productid",
        "asin",
        _each(_THINGS, "id") + " iid gmapid " + _each("item product", "uuid key number no code"),
        "sku productsku itemsku lineitemsku stockcode isbn",
        "producthandle handle variantid",
        "item product " + _THINGS,
        _each("item product " + _THINGS, "name title") + " lineitemname",
    ],
    "headline": ["reviewtitle reviewsummary reviewheadline", "summary headline", "title subject"],
    "text": [
        _each("review comment", "text body content"),
        "text body review",
        "content comment comments reviews feedback",
    ],
    "rating": [
        "rating ratings overall stars starrating reviewrating reviewscore overallrating userrating",
        "score star",
        "votedup recommended isrecommended liked",
    ],
    "time": [
        "unixreviewtime",
        "timestamp unixtime unixtimestamp",
        _each("review", "date time timestamp datetime") + " reviewedat",
        "datetime date createdat created createddate datecreated timestampcreated",
        _each("order purchase invoice event submission", "date time timestamp")
        + " submittedat publishedat postedat orderedat purchasedat dateadded",
        "time ts",
    ],
    "vector": ["vector vectors embedding embeddings " + _each("review text", "vector embedding")],
    "item title": [
        "title " + _each("item product " + _THINGS, "title"),
        _each("item product", "name"),
        "name",
    ],
    "description": [
        "description " + _each("item product", "description"),
        "bodyhtml body details summary text",
    ],
}
# In an item file a bare "id" is the item's, and is a better key than anything but a column that says so.
NAMES["item id"] = [*NAMES["item"][:4], "id", *NAMES["item"][4:]]
_KNOWN = {name for tiers in NAMES.values() for tier in tiers for name in tier.split()}


def plain(name: str) -> str:
    """A column's name without case, punctuation or a RecBole type such as `:token`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def is_column(name: str, given: Sequence[str | None]) -> bool:
    return plain(name) in _KNOWN or (name != "" and plain(name) in [plain(each) for each in given if each])


class Columns:
    """Hands out a table's columns, each to one role."""

    def __init__(self, names: list[str]) -> None:
        self.names = self.free = names

    def named(self, name: str, role: str) -> str:
        """The column that an option names, exactly or else regardless of case and punctuation."""
        found = [each for each in self.names if each == name]
        found = found or [each for each in self.names if plain(each) == plain(name)]
        if not found:
            raise DataError(f"--{role}-col names {name!r}, but there is no such column. {self._listing()}")
        return self._claim(found, role)

    def guess(self, role: str) -> str | None:
        for tier in NAMES[role]:
            if found := [name for name in self.free if plain(name) in tier.split()]:
                return self._claim(found, role)
        return None

    def require(self, role: str) -> str:
        if name := self.guess(role):
            return name
        word = role.split()[0]
        raise DataError(
            f"no {word} column was found. {self._listing()} Call it {word}_id in a header row, "
            f"or name it with --{word}-col."
        )

    def _claim(self, found: list[str], role: str) -> str:
        if len(found) > 1:
            word = {"headline": "text", "item id": "item"}.get(role, role)
            by_option = len(set(found)) > 1 and role not in ("item title", "description")
            way_out = f"Choose one with --{word}-col." if by_option else "Rename or remove all but one."
            raise DataError(f"{' and '.join(map(repr, found))} could each be the {word} column. {way_out}")
        self.free = [name for name in self.free if name != found[0]]
        return found[0]

    def _listing(self) -> str:
        shown = ", ".join(repr(name[:40]) for name in self.names[:40])
        return f"The columns are: {shown}{', …' * (len(self.names) > 40)}."
