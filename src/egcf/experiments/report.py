"""One HTML file with the tables, plots and method of one or more comparisons."""

import json
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from egcf.experiments.results import Comparison
from egcf.experiments.tables import Table, tables_of
from egcf.extras import extra
from egcf.files import replacing

with extra("report", "A report"):
    from jinja2 import Environment, PackageLoader

    from egcf.experiments.plots import plots_of


def write_report(comparisons: Mapping[str, Comparison], path: Path, summary: Table | None = None) -> None:
    sections = [
        {
            "name": name,
            "found": comparison,
            "tables": tables_of(comparison),
            "plots": {caption: b64encode(svg).decode() for caption, svg in plots_of(comparison).items()},
        }
        for name, comparison in comparisons.items()
    ]
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["json"] = json.dumps
    with replacing(path) as draft:
        draft.write_text(pages.get_template("report.html").render(sections=sections, summary=summary), "utf-8")
