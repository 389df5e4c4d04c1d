"""The commands that ask a saved model."""

from typing import Annotated

from typer import Option

import egcf
from egcf.cli import options as o
from egcf.errors import SettingError
from egcf.writing import say


def recommend(
    model: o.SavedModel,
    *,
    user: Annotated[list[str] | None, Option(help="A user's id; repeatable.", metavar="ID")] = None,
    everyone: Annotated[bool, Option("--all", help="Every user that the model knows.")] = False,
    k: o.K = 10,
    out: o.Writing,
    threads: o.Threads = None,
) -> None:
    """List the best items that a user has not reviewed. An unknown user gets popular ones."""
    if bool(user) == everyone:
        raise SettingError("Say whom to recommend for: give either --user ID or --all.")
    out.check(model)
    fitted = egcf.load(model)
    for name, index in zip(user or [], fitted.reviews.users.find(user or []), strict=True):
        if index < 0:
            say(f"The model does not know the user {name!r}, who gets recently popular, well-rated items.")
    out.rows(fitted.recommend_blocks(user or None, k))


COMMANDS = [recommend]
