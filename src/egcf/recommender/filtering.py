"""Which items a list may hold: not retired, allowed, not denied, and with the wanted values in the item file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

from egcf.errors import SettingError
from egcf.recommender.asking import Ids, as_ids
from egcf.reviews.columns import plain
from egcf.reviews.reviews import Items
from egcf.reviews.strings import Vocabulary

# A table's types, and the spreadsheet that saved it, decide how yes and no are spelled.
_SPELLINGS = {"yes": "true", "y": "true", "1": "true", "no": "false", "n": "false", "0": "false"}
# Three zeros may be thousands.
_WHOLE_NUMBER = re.compile(r"^(-?\d+)[.,]00?$")


class ItemFilter:
    def __init__(self, ids: Vocabulary, items: Items | None, retired: Iterable[str]) -> None:
        self._ids, self._items = ids, items
        self._fields: dict[str, tuple[dict[str, int], np.ndarray]] = {}
        self._retired = np.flatnonzero(self._among(retired))

    def barred(self, allow: Ids | None, deny: Ids | None, where: Mapping[str, Any] | None) -> np.ndarray:
        """The indexes of the items that are ruled out. Ids that the model does not know change nothing."""
        if allow is None and deny is None and not where:
            return self._retired
        barred = np.zeros(len(self._ids), bool) if allow is None else ~self._among(allow)
        if deny is not None:
            barred |= self._among(deny)
        for field, wanted in (where or {}).items():
            codes, code = self._field(field)
            passes = np.zeros(len(codes), bool)
            passes[[codes[value] for value in map(_spelling, as_ids(wanted)) if value in codes]] = True
            barred |= ~passes[code]
        barred[self._retired] = True
        return np.flatnonzero(barred)

    def groups(self, field: str | None) -> np.ndarray | None:
        """A number that items share if they have one value in this field. An item with no value stands alone."""
        if field is None:
            return None
        codes, code = self._field(field)
        return np.where(code == codes.get("", -1), ~np.arange(len(code)), code)

    def _among(self, ids: Ids) -> np.ndarray:
        found = np.zeros(len(self._ids) + 1, bool)
        found[self._ids.find(as_ids(ids))] = True
        return found[:-1]

    def _field(self, name: str) -> tuple[dict[str, int], np.ndarray]:
        """The code of each distinct value, and each item's."""
        if self._items is None:
            raise SettingError(f"The model has no item file, so no field {name!r}. Give one with --items.")
        columns = {"title": self._items.title} | self._items.fields
        match = name if name in columns else {plain(field): field for field in columns}.get(plain(name))
        if match is None:
            raise SettingError(f"The item file has no field {name!r}. It has: {', '.join(columns)}.")
        if match not in self._fields:
            codes: dict[str, int] = {}
            code = np.array([codes.setdefault(_spelling(value), len(codes)) for value in columns[match]])
            self._fields[match] = codes, code
        return self._fields[match]


def conditions(typed: Iterable[str]) -> dict[str, list[str]]:
    """`where`, from FIELD=VALUE as it is typed on a command line or in an address."""
    where: dict[str, list[str]] = {}
    for condition in typed:
        field, equals, value = condition.partition("=")
        if not equals or field.strip().endswith(("!", "<", ">")):
            raise SettingError(f"`where` takes FIELD=VALUE, not {condition!r}. Repeat it to allow several values.")
        field = next((name for name in where if name.casefold() == field.strip().casefold()), field.strip())
        where.setdefault(field, []).append(value)
    return where


def _spelling(value: str) -> str:
    value = _WHOLE_NUMBER.sub(r"\1", normalize("NFC", value).strip().casefold())
    return _SPELLINGS.get(value, value)
