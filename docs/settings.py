"""Writes settings.md from the settings classes: `python docs/settings.py > docs/settings.md`."""

from typing import Literal, get_args, get_origin

from egcf.models import MODELS, model_class
from egcf.models.default import FALLBACK_WEIGHTS

INTRODUCTION = f"""\
# Settings

Give a setting as `--set hops=2`, as a line `hops = 2` in a `--config` file, or as `egcf.EGCF(hops=2)`. A named option
such as `--seed` overrides `--set`, which overrides the file. An unknown setting is an error. A fitted model's
`settings` hold every value that it used.

A setting whose default is *search* is chosen on held-out rows from the values listed, unless you give it. When no
rows can be held out, the fallbacks are:

- `egcf`: the listed values nearest to `text_weight` = 5 and `ridge` = 10 times the rows per item (0 and 2 without
  text), no graph branches, and these weights:
  {", ".join(f"`{term}` {weight:g}" for term, weight in FALLBACK_WEIGHTS.items())}.
- `ease`: `ridge` 100, `decay` 0.8. `itemknn`: `neighbours` 100, `shrink` 10. `gfcf`: `factors` 256, `low_pass` 0.3.
  `mostpop`: `half_life` 0.1.
"""


def shown(value: object) -> str:
    return "unset" if value in (None, []) else f"`{str(value).lower()}`"


def main() -> None:
    print(INTRODUCTION)
    groups: dict[tuple[str, ...], list[str]] = {}
    kinds = {name: model_class(name) for name in MODELS}
    fields = [(key, field) for kind in kinds.values() for key, field in kind.Settings.model_fields.items()]
    for (key, meaning), field in {(key, field.description): field for key, field in fields}.items():
        owners = {
            name: kind
            for name, kind in kinds.items()
            if key in kind.Settings.model_fields and kind.Settings.model_fields[key].description == meaning
        }
        search = next(iter(owners.values())).Settings.search_values(key)
        default = "*search*" if field.default is None and search else shown(field.default)
        default += "".join(
            f"; {name}: {shown(kind.preset[key])}" for name, kind in owners.items() if key in kind.preset
        )
        values = get_args(field.annotation) if get_origin(field.annotation) is Literal else search
        groups.setdefault(tuple(owners), []).append(
            f"| `{key}` | {default} | {meaning} | {', '.join(map(str, values))} |"
        )
    for names, rows in groups.items():
        title = "Every model" if len(names) == len(MODELS) else ", ".join(names)
        print(f"## {title}\n\n| Setting | Default | Meaning | Choices, or values worth trying |\n|---|---|---|---|")
        print(*rows, "", sep="\n")


if __name__ == "__main__":
    main()
