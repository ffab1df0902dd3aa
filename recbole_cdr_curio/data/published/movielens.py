"""Two genres of the MovieLens-100K (Harper and Konstan, 2015) that RecBole's wheel holds."""

from importlib.resources import files
from pathlib import Path

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.data.layout import DOMAIN_BLOCKS, write_settings, write_table
from recbole_cdr_curio.data.names import MOVIELENS
from recbole_cdr_curio.io.atomic import read_atomic


def build(folder: Path) -> list[str]:
    """Films of both genres are left out, so that the domains share users and nothing else."""
    entry = defaults("published")[MOVIELENS]
    original = Path(str(files("recbole"))) / "dataset_example" / "ml-100k"
    ratings = read_atomic(original / "ml-100k.inter")
    films = read_atomic(original / "ml-100k.item").set_index("item_id")
    genres = films["class"].str.get_dummies(" ")[entry["genres"]]
    genre_of = genres[genres.sum(axis=1) == 1].idxmax(axis=1)

    blocks, report = {}, []
    for role, genre in zip(DOMAIN_BLOCKS, entry["genres"], strict=True):
        domain, rows = genre.lower(), ratings[ratings["item_id"].map(genre_of) == genre]
        write_table(folder / domain / f"{domain}.inter", rows)
        blocks[role] = {"dataset": domain}
        report.append(f"{domain}: {len(rows):,} ratings of {rows['item_id'].nunique():,} films")
    write_settings(folder, MOVIELENS, blocks | entry["settings"])
    return report
