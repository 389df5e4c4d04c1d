"""Lets commands share options: a parameter whose type is a dataclass stands for that dataclass's fields."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with one parameter for each option."""
    own = signature(command, eval_str=True).parameters
    groups = {
        name: signature(parameter.annotation, eval_str=True).parameters
        for name, parameter in own.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> None:
        built = {name: own[name].annotation(**{key: given.pop(key) for key in keys}) for name, keys in groups.items()}
        command(**given, **built)

    flat = [part for name in own for part in groups.get(name, {name: own[name]}).values()]
    vars(run)["__signature__"] = Signature([part.replace(kind=Parameter.KEYWORD_ONLY) for part in flat])
    run.__annotations__ = {part.name: part.annotation for part in flat}
    return run
