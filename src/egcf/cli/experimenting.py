"""The commands that judge models on held-out rows."""

import logging
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import egcf
from egcf.cli import findings
from egcf.cli import options as o
from egcf.cli.configuring import Configuring, ModelName, assigned
from egcf.cli.splitting import Judging, Seed, Splitting, split
from egcf.errors import SettingError
from egcf.models import MODELS, model_class
from egcf.writing import choose_format, say

_USUAL_MODELS = ["egcf", "lightgcn", "ease", "itemknn", "mostpop"]
Seeds = Annotated[int, Option(min=1, help="Runs of each model, on one split.", metavar="N")]
Jobs = Annotated[int, Option(min=1, help="Runs at a time, which share the threads.", metavar="N")]


@dataclass
class Budget:
    trials: Annotated[int | None, Option(min=1, help="Tuning trials for each model.", metavar="N")] = None
    seconds: Annotated[float | None, Option(min=0, help="Tuning time for each model.", metavar="S")] = None
    work: Annotated[
        Path | None, Option(help="Keeps finished work for a rerun (default: in the cache).", metavar="DIR")
    ] = None

    @contextmanager
    def spending(self) -> Iterator[dict[str, Any]]:
        """Yields the arguments for `tune` or `compare`, and shows each trial and run as it ends."""
        from egcf.text.cache import cache_folder

        log, handler = logging.getLogger("egcf"), logging.StreamHandler()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            yield asdict(self) | {"work": self.work or cache_folder() / "runs"}
        finally:
            log.removeHandler(handler)
            log.setLevel(logging.NOTSET)


def evaluate(
    *,
    rows: Splitting,
    judge: Judging,
    check_text: Annotated[
        bool, Option("--check-text", help="Do my reviews help? Also run with shuffled text and with none.")
    ] = False,
    items: o.Items = None,
    out: o.Writing,
    threads: o.Threads = None,
    model: ModelName = None,
    configure: Configuring,
    spread: o.Spreading,
    read: o.Reading,
) -> None:
    """Train one model and score it on test rows."""
    out.check(*rows.files, items, configure.config)
    chosen = configure.build(model)
    parts, run = rows.parts(read, chosen.settings.seed), egcf.check_text if check_text else egcf.evaluate
    with spread.connected() as cluster:
        result = run(chosen, parts, items=read.items(items), cluster=cluster, **asdict(judge))
    out.record(result.to_dict(), findings.describe_evaluation(result))


def score(
    lists: Annotated[Path, Argument(help="Another tool's rows of user, item, and rank or score.", metavar="LISTS")],
    *,
    rows: Splitting,
    judge: Judging,
    seed: Seed = 0,
    out: o.Writing,
    read: o.Reading,
) -> None:
    """Score another tool's recommendations with the same metrics."""
    out.check(*rows.files, lists)
    result = egcf.score(read.source(lists), rows.parts(read, seed), **asdict(judge))
    out.record(result.to_dict(), findings.describe_evaluation(result))


def tune(
    *,
    rows: Splitting,
    budget: Budget,
    k: o.K = 10,
    items: o.Items = None,
    out: o.Writing,
    threads: o.Threads = None,
    model: ModelName = None,
    configure: Configuring,
    read: o.Reading,
) -> None:
    """Search a model's settings on validation rows (20 trials by default), and write them for --config."""
    out.check(*rows.files, items, configure.config)
    chosen, search = configure.build(model), egcf.tune
    with budget.spending() as spend:
        parts = rows.parts(read, chosen.settings.seed, needs_test=False)
        found = search(chosen, parts, k=k, items=read.items(items), **spend)
    out.record(asdict(found), found.to_toml())


def compare(
    *,
    rows: Splitting,
    model: Annotated[
        list[str] | None,
        Option(
            help=f"Repeatable: a name, `all`, or a name with settings, as in 'ease recency=true'. "
            f"Default: {', '.join(_USUAL_MODELS)}.",
            metavar="NAME",
            rich_help_panel="Model",
        ),
    ] = None,
    lists: Annotated[list[Path] | None, Option(help="Another tool's lists; repeatable.", metavar="FILE")] = None,
    sweep: Annotated[list[str] | None, Option(help="Also try these values; repeatable.", metavar="KEY=A,B")] = None,
    seeds: Seeds = 1,
    budget: Budget,
    judge: Judging,
    report: Annotated[Path | None, Option(help="Write a page of tables and plots.", metavar="FILE.html")] = None,
    tables: Annotated[Path | None, Option(help="Write the tables as CSV, Markdown and LaTeX.", metavar="DIR")] = None,
    items: o.Items = None,
    out: o.Writing,
    threads: o.Threads = None,
    jobs: Jobs = 1,
    configure: Configuring,
    read: o.Reading,
) -> None:
    """Evaluate several models under one protocol, with significance tests. A rerun skips what was done."""
    inputs = *rows.files, items, lists, configure.config
    out.check(*inputs)
    o.check_output(report, *inputs)
    if report:
        import_module("egcf.experiments.report")  # A missing extra should stop this now, not after the runs.
    models = _models(model or list(configure.tables()) or _USUAL_MODELS, configure)
    swept = {key: values.split(",") for key, values in assigned(sweep or [], "--sweep").items()}
    with budget.spending() as spend:
        found = egcf.compare(
            models,
            rows.parts(read, next(iter(models.values())).settings.seed),
            seeds=seeds,
            sweep=swept,
            lists={str(path): read.source(path) for path in lists or []},
            items=read.items(items),
            jobs=jobs,
            **spend,
            **asdict(judge),
        )
    found.method["command"] = _command()
    if out.table or choose_format(out.form, out.output) in ("csv", "parquet"):
        out.rows([found.to_pandas().reset_index().to_dict("list")])
    else:
        out.record(found.to_dict(), findings.describe_comparison(found))
    if tables:
        found.save_tables(tables)
    if report:
        found.report(report)
    _name_what_is_missing(found)


def paper(
    folder: Annotated[
        Path, Argument(help="Holds a folder of train, validation and test files for each data set.", metavar="SPLITS")
    ],
    output: Annotated[Path, Option("-o", "--output", help="The folder for the report and tables.", metavar="DIR")],
    *,
    seeds: Seeds = 1,
    budget: Budget,
    threads: o.Threads = None,
    jobs: Jobs = 2,
) -> None:
    """Rerun the paper's experiments: accuracy, novelty and diversity, and the hop and gate studies."""
    from egcf.experiments.paper import rerun

    with budget.spending() as spend:
        comparisons, summary = rerun(folder, output, _command(), seeds=seeds, jobs=jobs, **spend)
    print(findings.describe_table(summary) + f"\nThe report is {output / 'report.html'}")
    _name_what_is_missing(*comparisons.values())


def _models(specs: list[str], configure: Configuring) -> dict[str, Any]:
    """By label. A setting given for all applies to the models that have it."""
    shared, models = configure.settings(), {}
    for spec in (name for typed in specs for name in (MODELS if typed == "all" else [typed])):
        name, *assignments = re.split(r"\s+(?=[\w-]+=)", spec.strip())
        kind = model_class(name)
        given = configure.settings(kind.name)
        given = {key: value for key, value in given.items() if key not in shared or key in kind.Settings.model_fields}
        models[" ".join([kind.name, *assignments])] = kind(**given | assigned(assignments, "--model"))
    for key in shared.keys() - {key for model in models.values() for key in model.given}:
        raise SettingError(f"None of the models has a setting {key!r}.")
    return models


def _command() -> str:
    """As typed, less any database address, which may hold a password."""
    return shlex.join(["egcf", *(re.sub(r"[\w+]+://.*", "URL", word) for word in sys.argv[1:])])


def _name_what_is_missing(*comparisons: Any) -> None:
    for why in dict.fromkeys(why for found in comparisons for why in found.skipped.values()):
        say(f"{why} It was left out.")
    if failures := [f"{name} failed. {why}" for found in comparisons for name, why in found.failures.items()]:
        say("\n".join(failures))
        raise Exit(1)


COMMANDS = [evaluate, compare, tune, split, score, paper]
