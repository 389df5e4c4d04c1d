"""The base of every model's settings. Each is declared once, with its default, bounds, meaning and search range."""

from difflib import get_close_matches
from typing import Any, Literal, Self, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from egcf.errors import SettingError


def setting(default: Any, meaning: str, search: tuple[Any, ...] = (), **bounds: Any) -> Any:
    """`search` lists the values worth trying; `bounds` are pydantic's `ge`, `gt` and `le`."""
    return Field(default, description=meaning, json_schema_extra={"search": list(search)}, **bounds)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seed: int = setting(0, "Seeds everything random.", ge=0, le=2**32 - 1)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where to train; `auto` is a GPU if there is one.")
    memory_gib: float | None = setting(None, "Refuse a fit that would need more. Unset: the free memory.", gt=0)

    @classmethod
    def of(cls, model: str, values: dict[str, Any]) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] != "extra_forbidden":
            raise SettingError(f"The setting {name}={problem['input']!r} is wrong: {problem['msg']}.")
        close = get_close_matches(name, cls.model_fields, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has: {', '.join(cls.model_fields)}."
        raise SettingError(f"The model {model} has no setting {name!r}. {hint}")

    @classmethod
    def implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The defaults that change because of what was given."""
        return {}

    @classmethod
    def search_values(cls, name: str) -> list[Any]:
        return cast(dict[str, list[Any]], cls.model_fields[name].json_schema_extra)["search"]

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)
