"""Which column plays which role."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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
        "itemid productid productexternalid",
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
NAMES["user id"] = [NAMES["user"][0], NAMES["user"][1], "id", *NAMES["user"][2:]]
_OF_ROLE = {role: set(" ".join(tiers).split()) for role, tiers in NAMES.items()}
_KNOWN = set().union(*_OF_ROLE.values())


def plain(name: str) -> str:
    """A column's name without case, punctuation or a RecBole type such as `:token`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Wanted:
    """What a reader looks for, by which it finds a header, a sheet or a list of records, and spares other columns.

    `keys` are the roles that a table must have, `given` the columns that options name for roles, and `more` any
    further names. `bare` allows a list of only the last key, with or without a header, and names its column.
    """

    keys: tuple[str, ...]
    given: Mapping[str, str | None] = field(default_factory=dict)
    more: Sequence[str] = ()
    everything: bool = False
    bare: str = ""

    def knows(self, name: str) -> bool:
        asked = [plain(each) for each in (*self.given.values(), *self.more) if each]
        return name != "" and (plain(name) in _KNOWN or plain(name) in asked)

    def keeps(self, name: str) -> bool:
        return self.everything or bool(self.bare) or self.knows(name)

    def fits(self, names: Sequence[str]) -> bool:
        found = set(map(plain, names)) - {""}
        if self.everything and found & set(" ".join(NAMES["user"][:3]).split()):  # Reviews, and not the items.
            return False
        keys = self.keys[-1:] if self.bare else self.keys
        return all(found & {plain(self.given.get(role) or ""), *_OF_ROLE[role]} for role in keys)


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
            word = {"headline": "text"}.get(role, role.removesuffix(" id"))
            by_option = len(set(found)) > 1 and role not in ("item title", "description")
            way_out = f"Choose one with --{word}-col." if by_option else "Rename or remove all but one."
            raise DataError(f"{' and '.join(map(repr, found))} could each be the {word} column. {way_out}")
        self.free = [name for name in self.free if name != found[0]]
        return found[0]

    def _listing(self) -> str:
        shown = ", ".join(repr(name[:40]) for name in self.names[:40])
        return f"The columns are: {shown}{', …' * (len(self.names) > 40)}."
