"""The names that `recbole-curio data` takes. Listing them loads no table library."""

from recbole_cdr_curio.core.defaults import defaults

SPLITS = ("calendar", "overlap", "cold_start", "next", "cold_items")
ABXI, MOVIELENS = "beauty-electronics-next", "ml-100k-pair"


def published_sets() -> list[str]:
    papers = defaults("published")["papers"]
    return [*(name for paper in papers for name in paper["pairs"]), ABXI, MOVIELENS]
