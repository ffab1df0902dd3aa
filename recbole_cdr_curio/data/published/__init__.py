"""The data sets that are known by name: three papers' splits, and a pair cut from MovieLens."""

import shlex
from contextlib import suppress
from pathlib import Path

from recbole_cdr_curio.core.errors import DataError, nearest
from recbole_cdr_curio.data.layout import check_replaceable, is_on_disk
from recbole_cdr_curio.data.names import ABXI, MOVIELENS, published_sets
from recbole_cdr_curio.data.published import abxi, movielens, papers
from recbole_cdr_curio.io.files import replacing_folder


def get(name: str, data_path: Path, copy: Path | None = None, replace: bool = False) -> list[str]:
    """Build `data_path/name`, from a local `copy` of the authors' folder if one is given.

    Returns a report, line by line.
    """
    if name not in published_sets():
        raise DataError(
            f'Unknown data set "{name}". Did you mean "{nearest(name, published_sets())}"? '
            'Your own files go in with "recbole-curio data import".'
        )
    folder = data_path / name
    check_replaceable(folder, [copy] if copy else [])
    if is_on_disk(folder) and not replace:
        return [f"{folder} is there already. Add --replace to build it again."]
    with replacing_folder(folder, replace=replace) as draft:
        if name == MOVIELENS:
            report = movielens.build(draft)
        else:
            report = abxi.build(draft, copy) if name == ABXI else papers.build(name, draft, copy)
    return [*report, f"Wrote {folder}."]


def prepare(name: str, data_path: Path) -> None:
    """Before a run: build the set that needs no download, or say how to get one that does."""
    if name not in published_sets() or is_on_disk(data_path / name):
        return
    if name != MOVIELENS:
        raise DataError(
            f'The data set "{name}" is not in {data_path}. Fetch it with: '
            f"recbole-curio data get {name} --data_path {shlex.quote(str(data_path))}"
        )
    with suppress(FileExistsError):  # another process was quicker
        get(name, data_path)
