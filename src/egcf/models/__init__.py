"""The models by name. To add one, write its file and list it here."""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from egcf.errors import SettingError

if TYPE_CHECKING:
    from egcf.models.base import Model

MODELS = {
    "egcf": "egcf.models.default:EGCF",
    "egcf-paper": "egcf.models.egcf:EGCFPaper",
    "egcf-authors": "egcf.models.egcf:EGCFAuthors",
    "mostpop": "egcf.models.baselines.mostpop:MostPop",
    "bprmf": "egcf.models.baselines.bprmf:BPRMF",
    "multivae": "egcf.models.baselines.multivae:MultiVAE",
    "convmf": "egcf.models.baselines.convmf:ConvMF",
    "rmg": "egcf.models.baselines.rmg:RMG",
    "ngcf": "egcf.models.baselines.ngcf:NGCF",
    "lightgcn": "egcf.models.baselines.lightgcn:LightGCN",
    "gat": "egcf.models.baselines.gat:GAT",
    "dgcf": "egcf.models.baselines.dgcf:DGCF",
    "itemknn": "egcf.models.baselines.itemknn:ItemKNN",
    "ease": "egcf.models.baselines.ease:EASE",
    "gfcf": "egcf.models.baselines.gfcf:GFCF",
}


def model_class(name: str) -> type[Model]:
    """A name in `MODELS`, or `FILE.py:CLASS` for a model of your own."""
    file, _, wanted = name.rpartition(":")
    if name in MODELS:
        return resolve_name(MODELS[name])
    if not file.endswith(".py"):
        raise SettingError(f"Unknown model {name!r}; choose one of {', '.join(MODELS)}, or give FILE.py:CLASS.")
    if not (path := Path(file).resolve()).is_file():
        raise SettingError(f"There is no file {file} to take the model {wanted} from.")
    sys.path.append(str(path.parent))
    module = import_module(path.stem)
    if Path(module.__file__ or "") != path:
        raise SettingError(f"Python already has a module named {path.stem}. Give {file} another name.")
    if not hasattr(getattr(module, wanted, None), "learn"):
        raise SettingError(f"{file} has no model class named {wanted!r}.")
    return getattr(module, wanted)
