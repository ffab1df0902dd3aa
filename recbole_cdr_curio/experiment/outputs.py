"""The files that a benchmark leaves in its folder."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_curio.experiment import markup
from recbole_cdr_curio.experiment.benchmark import Outcome
from recbole_cdr_curio.experiment.comparison import Comparison, by_section, comparisons
from recbole_cdr_curio.experiment.layers import describe
from recbole_cdr_curio.experiment.plan import Plan
from recbole_cdr_curio.experiment.report import chapters_of, page
from recbole_cdr_curio.experiment.store import Store
from recbole_cdr_curio.io.files import replacing_file


def write_outputs(plan: Plan, outcomes: list[Outcome], store: Store) -> str:
    """Returns the tables, as Markdown."""
    compared = comparisons(plan, outcomes, store)
    shown = by_section(plan, compared)
    chapters = chapters_of(shown, compared, outcomes)
    tables = [table for chapter in chapters for table in chapter.tables if not chapter.is_aside]
    text = "\n".join([f"# {markup.markdown_text(plan.title)}\n", *map(markup.markdown, tables)])
    tests = [
        {"table": each.title} | test for each in shown for test in each.tests.to_dict("records")
    ]
    files = {
        "tables.md": text,
        "tables.tex": "\n".join(map(markup.latex, tables)),
        "results.csv": markup.csv(_results_frame(outcomes)),
        "tests.csv": markup.csv(pd.DataFrame(tests)),
        "report.html": page(plan.title, chapters),
    }
    for number, chapter in enumerate(chapters, 1):
        for place, (chart, svg) in enumerate(chapter.figures, 1):
            words = re.findall("[a-z0-9]+", f"{chapter.title[:50]} {chart.title[:50]}".lower())
            files[f"plots/{number:02}-{place}-{'-'.join(words)}.svg"] = svg
    for name, content in files.items():
        (store.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(store.folder / name) as draft:
            draft.write_text(content, encoding="utf-8")
    _write_users(store.folder / "per_user.csv.gz", compared)
    return text


def _results_frame(outcomes: list[Outcome]) -> pd.DataFrame:
    swept = (key for each in outcomes for key in each.row.condition | each.row.variant)
    frame = pd.DataFrame(list(_results(outcomes)))
    return frame.reindex(columns=list(dict.fromkeys(["dataset", "model", *swept, *frame])))


def _results(outcomes: list[Outcome]) -> Iterator[dict[str, Any]]:
    for outcome in outcomes:
        row = outcome.row
        for run, record in outcome.finished:
            about = {key: record[key] for key in ("train_seconds", "test_seconds", "device")}
            about |= {"settings_tried": outcome.tried, "chosen": describe(outcome.chosen)}
            for rows, by_role in record["test"].items():
                for role, figures in by_role.items():
                    yield {
                        **{"dataset": row.dataset, "model": row.model},
                        **row.condition,
                        **row.variant,
                        **{"seed": run.settings["seed"], "rows": rows, "domain": role},
                        **figures,
                        **about,
                        "run": run.digest,
                    }


def _write_users(path: Path, compared: list[Comparison]) -> None:
    lines = [(each, line) for each in compared for line in each.lines]
    figures = dict.fromkeys(name for _, line in lines for name in line.users)
    columns = ["table", "model", "domain", "user", *figures]
    with replacing_file(path) as draft, gzip.open(draft, "wt", 1, encoding="utf-8") as file:
        for index, (each, line) in enumerate(lines):
            users = line.users.reset_index().assign(table=each.title, model=line.name)
            file.write(markup.csv(users.reindex(columns=columns), header=index == 0))
