"""The options that choose a model and its settings."""

import os
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from egcf.errors import SettingError
from egcf.models import MODELS, model_class
from egcf.reviews.streams import read_text

if TYPE_CHECKING:
    from egcf.models.base import Model

_TABLE_SETTINGS = {"weights"}


def _model(*names: str, **details: Any) -> Any:
    return Option(*names, rich_help_panel="Model", **details)


ModelName = Annotated[str | None, _model("--model", help=f"{', '.join(MODELS)} (default: egcf).", metavar="NAME")]


@dataclass
class Configuring:
    """A model's settings. Named options override `--set`, which overrides `--config`."""

    encoder: Annotated[
        str | None, _model(help="tfidf, opinion, given, none, or a sentence-transformers model.", metavar="NAME")
    ] = None
    config: Annotated[Path | None, _model(help="Settings, as `key = value` lines.", metavar="FILE.toml")] = None
    assignments: Annotated[list[str] | None, _model("--set", help="One setting; repeatable.", metavar="KEY=VALUE")] = (
        None
    )
    seed: Annotated[int | None, _model(help="Seeds the model and the split (default: 0).", metavar="N")] = None
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, _model(help="Where to train.")] = None

    def tables(self) -> dict[str, dict[str, Any]]:
        """The file's tables that are named after models. Each applies to its model alone."""
        return {name: table for name, table in self._file.items() if _is_model_table(name, table)}

    def settings(self, name: str | None = None) -> dict[str, Any]:
        """The settings that all models share, or those of the model with this `name`."""
        settings = {key: value for key, value in self._file.items() if key not in self.tables()}
        settings |= self.tables().get(name or "", {})
        settings = {key.replace("-", "_"): value for key, value in settings.items()}
        settings |= assigned(self.assignments or [], "--set")
        named = {"encoder": self.encoder, "seed": self.seed, "device": self.device}
        settings |= {key: value for key, value in named.items() if value is not None}
        if settings.get("device") == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Pretrained encoders take any GPU that they can see.
        return settings

    def build(self, name: str | None) -> "Model[Any]":
        """With no `name`, the model that the file is for."""
        tables = self.tables()
        if name is None and len(tables) > 1:
            raise SettingError(f"{self.config} has settings for {' and '.join(tables)}. Choose one with --model.")
        self.settings()  # --device must act before PyTorch is imported.
        kind = model_class(name or next(iter(tables), "egcf"))
        if tables and kind.name not in tables:
            raise SettingError(
                f"{self.config} has settings for {' and '.join(tables)}, but none for {kind.name}. "
                f"Change --model, or add a table [{kind.name}]."
            )
        return kind(**self.settings(kind.name))

    @cached_property
    def _file(self) -> dict[str, Any]:
        try:
            return {} if self.config is None else tomllib.loads(read_text(self.config))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            advice = 'Write one `key = value` a line, with words in quotes, as in encoder = "tfidf".'
            raise SettingError(f"Cannot read the settings in {self.config}: {error}. {advice}") from None


def assigned(assignments: list[str], option: str) -> dict[str, str]:
    """Settings as they are typed after an `option`."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"{option} takes KEY=VALUE, not {assignment!r}.")
        settings[key.strip().replace("-", "_")] = value.strip()
    return settings


def _is_model_table(name: str, table: Any) -> bool:
    """A setting that is a table, such as `[weights]`, is not one."""
    return isinstance(table, dict) and name not in _TABLE_SETTINGS
