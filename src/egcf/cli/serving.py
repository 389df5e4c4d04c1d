"""The commands that keep a model in service."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
