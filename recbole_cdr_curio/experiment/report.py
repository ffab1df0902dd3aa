"""The files that a benchmark leaves in its folder: tables, plots, figures and one page of all."""

import base64
import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from recbole_cdr_curio.experiment import markup, tables
from recbole_cdr_curio.experiment.benchmark import Outcome
from recbole_cdr_curio.experiment.charts import Chart, charts_of, condition_charts
from recbole_cdr_curio.experiment.comparison import (
    Comparison,
    by_section,
    comparisons,
    lists_and_hits,
)
from recbole_cdr_curio.experiment.drawing import draw
from recbole_cdr_curio.experiment.equal_loss import equal_loss_tables
from recbole_cdr_curio.experiment.latex import latex
from recbole_cdr_curio.experiment.layers import describe
from recbole_cdr_curio.experiment.plan import Plan
from recbole_cdr_curio.experiment.store import Store
from recbole_cdr_curio.experiment.tables import ReportTable
from recbole_cdr_curio.io.files import replacing_file
from recbole_cdr_curio.io.output import delimited_text


@dataclass(frozen=True)
class Chapter:
    title: str
    tables: list[ReportTable]
    figures: list[tuple[Chart, str]] = field(default_factory=list)  # each with its SVG
    is_aside: bool = False  # on the page, but not among the tables for a paper


def write_report(plan: Plan, outcomes: list[Outcome], store: Store) -> str:
    """Returns the tables, as Markdown."""
    compared = comparisons(plan, outcomes, store)
    distinct = [each for each in compared if not each.is_repeat]
    shown = by_section(plan, distinct)
    chapters = _chapters(shown, compared, outcomes)
    printed = [table for chapter in chapters for table in chapter.tables if not chapter.is_aside]
    text = "\n".join([f"# {markup.markdown_text(plan.title)}\n", *map(markup.markdown, printed)])
    files = {
        "tables.md": text,
        "tables.tex": latex(printed),
        "results.csv": delimited_text(_results_frame(outcomes, store)),
        "tests.csv": delimited_text(pd.DataFrame(list(_tests(shown)))),
        "report.html": _page(plan.title, chapters),
    }
    for number, chapter in enumerate(chapters, 1):
        for place, (chart, svg) in enumerate(chapter.figures, 1):
            words = re.findall("[a-z0-9]+", f"{chapter.title[:50]} {chart.title[:50]}".lower())
            files[f"plots/{number:02}-{place}-{'-'.join(words)}.svg"] = svg
    for name, content in files.items():
        (store.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(store.folder / name) as draft:
            draft.write_text(content, encoding="utf-8")
    for plot in store.folder.glob("plots/[0-9][0-9]-[0-9]*-*.svg"):
        if f"plots/{plot.name}" not in files:  # drawn for earlier tables, which are gone
            plot.unlink()
    _write_users(store.folder / "per_user.csv.gz", distinct)
    return text


def _chapters(
    shown: list[Comparison], compared: list[Comparison], outcomes: list[Outcome]
) -> list[Chapter]:
    labels = list(dict.fromkeys(outcome.row.model for outcome in outcomes))

    def drawn(charts: list[Chart]) -> list[tuple[Chart, str]]:
        return [(chart, draw(chart, labels)) for chart in charts]

    def alone(table: ReportTable) -> Chapter:
        return Chapter(table.title, [table] if table.body else [])

    results = [
        Chapter(e.title, [tables.results_table(e), *equal_loss_tables(e)], drawn(charts_of(e)))
        for e in shown
    ]
    audits = {each.table: tables.audit_report(each) for each in compared}
    chapters = [
        alone(tables.unfinished_table(outcomes)),
        alone(tables.versions_table(outcomes)),
        *results,
        Chapter("Across splits", [], drawn(condition_charts(compared))),
        alone(tables.choices_table(compared)),
        Chapter("Audit of the data", list(chain(*audits.values())), is_aside=True),
    ]
    return [chapter for chapter in chapters if chapter.tables or chapter.figures]


def _page(title: str, chapters: list[Chapter]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.filters["spans"] = lambda header: [
        (group, len(list(each))) for group, each in groupby(header, lambda each: each.group)
    ]
    return environment.get_template("report.html.jinja").render(
        title=title, chapters=chapters, better=tables.BETTER, version=version("recbole-cdr-curio")
    )


def _results_frame(outcomes: list[Outcome], store: Store) -> pd.DataFrame:
    swept = (key for each in outcomes for key in each.row.condition | each.row.variant)
    frame = pd.DataFrame(list(_results(outcomes, store)))
    return frame.reindex(columns=list(dict.fromkeys(["dataset", "model", *swept, *frame])))


def _results(outcomes: list[Outcome], store: Store) -> Iterator[dict[str, Any]]:
    for outcome in outcomes:
        row = outcome.row
        for run, record in outcome.finished:
            about = {key: record[key] for key in ("train_seconds", "test_seconds", "device")}
            about |= {"settings_tried": outcome.tried, "chosen": describe(outcome.chosen)}
            about |= {"run": record["run"], "version": record["version"]}
            users = store.users(record).groupby(["rows", "domain"])
            for rows, by_domain in record["test"].items():
                for domain, figures in by_domain.items():
                    yield {
                        **{"dataset": row.dataset, "model": row.model},
                        **row.condition,
                        **row.variant,
                        **{"seed": run.settings["seed"], "rows": rows, "domain": domain},
                        **figures,
                        **about,
                        "other_version": not outcome.is_current,
                        **lists_and_hits(users.get_group((rows, domain))),
                    }


def _tests(shown: list[Comparison]) -> Iterator[dict[str, Any]]:
    for each in shown:
        other = {line.name for line in each.lines if not line.outcome.is_current}
        for test in each.tests.to_dict("records"):
            involved = not other.isdisjoint([test["model"], test["reference"]])
            yield {"table": each.title, **test, "other_version": involved}


def _write_users(path: Path, compared: list[Comparison]) -> None:
    lines = [(each, line) for each in compared for line in each.lines]
    figures = dict.fromkeys(name for _, line in lines for name in line.users)
    columns = ["table", "model", "domain", "user", *figures, "other_version"]
    with replacing_file(path) as draft, gzip.open(draft, "wt", 1, encoding="utf-8") as file:
        for index, (each, line) in enumerate(lines):
            users = line.users.reset_index().assign(table=each.title, model=line.name)
            users["other_version"] = not line.outcome.is_current
            file.write(delimited_text(users.reindex(columns=columns), header=index == 0))
