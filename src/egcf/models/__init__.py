"""The models by name. To add one, write its file and list it here."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from egcf.errors import SettingError

if TYPE_CHECKING:
    from egcf.models.base import Model

MODELS = {
    "egcf": "egcf.models.default:EGCF",
    "egcf-paper": "egcf.models.egcf:EGCFPaper",
    "egcf-authors": "egcf.models.egcf:EGCFAuthors",
    "lightgcn": "egcf.models.baselines.lightgcn:LightGCN",
    "mostpop": "egcf.models.baselines.mostpop:MostPop",
    "itemknn": "egcf.models.baselines.itemknn:ItemKNN",
    "ease": "egcf.models.baselines.ease:EASE",
    "gfcf": "egcf.models.baselines.gfcf:GFCF",
}


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        raise SettingError(f"Unknown model {name!r}; choose one of {', '.join(MODELS)}.")
    return resolve_name(MODELS[name])
