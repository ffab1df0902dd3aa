"""Our metrics through RecBole's `metrics:` list, on a case worked by hand."""

import math

import pytest

from recbole_cdr_curio.core.errors import ConfigError
from tests.data.test_audit import rows
from tests.support import prepare, write_pair

METRICS = ["ILS", "InterListSimilarity", "Newness", "AD", "Serendipity", "FullMRR", "ItemCoverage"]


@pytest.fixture
def tiny(tmp_path):
    """Films by popularity: p (4 of 5 users), q (2), r (1), s (1). Lists: d gets q r, e gets p q."""
    books = {"train": rows("a-x b-x d-y e-w"), "valid": rows("b-y"), "test": rows("a-y")}
    films = {
        "train": rows("a-p b-p c-p d-p a-q b-q a-r e-s"),
        "valid": rows("c-q"),
        "test": rows("d-s e-q"),
    }
    data = write_pair(tmp_path, {"books": books, "films": films})
    genres = "item_id:token\tgenre:token_seq\np\tA B\nq\tA\nr\tC\ns\tC\n"
    (tmp_path / "pair" / "films" / "films.item").write_text(genres)
    return data | {"metrics": METRICS, "topk": 2, "metric_decimal_place": 6}


def test_each_metric_is_right_for_its_own_domain(tiny):
    result = prepare("PopRec", tiny).fit().result()
    expected = {
        "target_ils@2": (1 / math.sqrt(2) + 2 / math.sqrt(8)) / 2,
        "target_interlistsimilarity@2": 1 / 2,
        "target_newness@2": (2 * math.log2(5 / 2) + math.log2(5) + math.log2(5 / 4)) / 4,
        "target_ad@2": 3,
        "target_serendipity@2": 0,
        "target_fullmrr": (1 / 3 + 1 / 2) / 2,
        "target_itemcoverage@2": 3 / 4,
        "source_ad@2": 2,
        "source_newness@2": 2,
        "source_itemcoverage@2": 2 / 3,
    }
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_serendipity_counts_the_hit_that_popularity_misses(tiny):
    result = prepare("PopRec", tiny, rerank={"method": "unpopular", "beta": 1}).fit().result()
    assert result["target_serendipity@2"] == 1 / 4  # d gets r s, and s is a hit


def test_ils_can_use_an_item_field(tiny):
    loaded = {"load_col": {"inter": ["user_id", "item_id"], "item": ["item_id", "genre"]}}
    result = prepare("PopRec", tiny, loaded, ils_field="genre").fit().result()
    assert result["target_ils@2"] == pytest.approx((0 + 1 / math.sqrt(2)) / 2, abs=1e-5)
    assert prepare("PopRec", tiny, ils_field="genre").fit().result() == result
    with pytest.raises(ConfigError, match=r"is colour\. The \.item files have genre"):
        prepare("PopRec", tiny, ils_field="colour").fit()


def test_category_coverage_finds_the_field_by_itself(tiny):
    result = prepare("PopRec", tiny, metrics=["CategoryCoverage"]).fit().result()
    assert result["target_categorycoverage@2"] == pytest.approx(2 / 3)  # A and C; A and B


@pytest.mark.parametrize(
    ("metric", "bigger"), [("ILS@2", False), ("target_ILS@2", False), ("FullMRR", True)]
)
def test_they_can_be_the_valid_metric(tiny, metric, bigger):
    run = prepare("BPR", tiny, valid_metric=metric).fit()
    assert run.config["valid_metric_bigger"] is bigger
    assert run.trainer.best_valid_score == run.valid_result[metric.lower()]
