"""The splitters on plain rows, with no dataset or Config."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction

from recbole_cdr_curio.core.catalogue import Catalogue
from recbole_cdr_curio.core.data_settings import DataSettings, EvalArgs
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.core.split import Use
from recbole_cdr_curio.data.audit import audit
from recbole_cdr_curio.data.exclusions import REPEATS, STRANGERS, TWINS
from recbole_cdr_curio.data.splitters import before_test, split_rows

DAY, START = 86_400, 1_704_067_200  # 2024-01-01
RANDOM = EvalArgs(method="RS", shares=(8, 1, 1), order="RO", by_user=True)


def made_up(n_rows=900, n_users=40, n_items=60, seed=0):
    generator = np.random.default_rng(seed)
    user, item = np.divmod(generator.choice(n_users * n_items, n_rows, replace=False), n_items)
    return Rows(user + 1, item + 1, time=START + generator.permutation(n_rows).astype(float))


def split_of(rows, sizes=(20, 20, 20), raw_ids=None, **settings):
    raw_ids = np.arange(sum(sizes) + 1).astype(str) if raw_ids is None else np.array(raw_ids)
    catalogue = Catalogue.of(["books", "films", "music"][: len(sizes)], sizes, raw_ids)
    users = np.array([f"u{user:03}" for user in range(rows.user.max() + 1)])
    return split_rows(rows, users, catalogue, DataSettings.of(**settings))


def by_day(text):
    """Rows written as user-item-day."""
    user, item, day = np.array([word.split("-") for word in text.split()], dtype=np.int64).T
    return Rows(user, item, time=START + DAY * day.astype(float))


class RecBoles(Dataset):
    uid_field, time_field, feat_name_list, benchmark_filename_list = "user", "time", (), None

    def __init__(self, rows, eval_args):
        self.config, self.logger = {"eval_args": eval_args, "unused_col": None}, logging.getLogger()
        columns = {"user": rows.user, "time": rows.time, "row": np.arange(len(rows))}
        self.inter_feat = Interaction({name: torch.tensor(c) for name, c in columns.items()})


@pytest.mark.parametrize("n_rows", [60, 900])
@pytest.mark.parametrize(
    ("split", "shares", "order", "group_by"),
    [
        ({"RS": [8, 1, 1]}, (8, 1, 1), "RO", "user"),
        ({"RS": [0.7, 0, 0.3]}, (0.7, 0, 0.3), "TO", "user"),
        ({"RS": [6, 2, 2]}, (6, 2, 2), "RO", "none"),
        ({"LS": "valid_and_test"}, (0, 1, 1), "TO", "user"),
        ({"LS": "valid_only"}, (0, 1, 0), "RO", "user"),
        ({"LS": "test_only"}, (0, 0, 1), "TO", "user"),
        ({"TS": [7, 1, 2]}, (7, 1, 2), "TO", "user"),
    ],
)
def test_eval_args_deal_as_recbole_does(n_rows, split, shares, order, group_by):
    rows, (method,) = made_up(n_rows), split
    if not hasattr(Dataset, "time_based_split") and method == "TS":
        pytest.skip("RecBole 1.2.0 has no TS")
    torch.manual_seed(2020)
    expected = RecBoles(rows, {"split": split, "order": order, "group_by": group_by}).build()

    how = EvalArgs(method=method, shares=shares, order=order, by_user=group_by == "user")
    parts = split_of(rows, [60], eval_args=how).part

    for part, dataset in enumerate(expected):
        assert np.flatnonzero(parts == part).tolist() == sorted(dataset.inter_feat["row"].tolist())


@pytest.mark.parametrize(
    ("n", "expected"), [(401, (241, 26, 134)), (96, (58, 6, 32)), (3, (1, 1, 1)), (2, (1, 0, 1))]
)
def test_time_split_rounds_the_history_down(n, expected):
    rows = Rows(np.ones(n, dtype=np.int64), np.arange(n) + 1, time=np.arange(n, dtype=float))
    parts = split_of(rows, [n], time_split={"history": 2 / 3}).part
    assert tuple(np.bincount(parts, minlength=3)) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"time_split": {}},
        {"calendar_split": {}},
        {"cross_domain": {"split": "next"}},
        {"eval_args": RANDOM.model_copy(update={"method": "TS"})},
        {"eval_args": RANDOM.model_copy(update={"order": "TO"})},
    ],
    ids=str,
)
def test_a_split_by_time_has_one_order_over_all_domains(settings):
    split = split_of(made_up(), **settings)
    rows = pd.DataFrame({"user": split.rows.user, "part": split.part, "time": split.rows.time})

    assert set(split.part) == {0, 1, 2}
    assert (rows.sort_values("time").groupby("user")["part"].diff().dropna() >= 0).all()


def test_next_holds_out_each_users_last_two_rows_and_keeps_equal_times_in_order():
    split = split_of(
        by_day("1-1-5 1-2-0 1-30-5 1-3-1 2-1-0 2-2-1 3-1-0"), cross_domain={"split": "next"}
    )
    assert split.part.tolist() == [1, 0, 2, 0, 0, 2, 0]


def test_cold_users_of_three_domains_each_lose_one():
    split = split_of(
        made_up(), cross_domain={"split": "cold_start", "evaluate": "both", "cold_ratio": 0.5}
    )
    for held_out in (split.valid, split.test):
        assert split.is_cold(held_out).all()
        assert set(split.catalogue.domain_index(held_out.item)) == {0, 1, 2}
        assert ((split.domain_counts[held_out.user] > 0).sum(axis=1) == 2).all()


@pytest.mark.parametrize(
    "dates",
    [
        {"valid": "2024-01-07", "test": "2024-01-09"},
        {"valid": "2d", "test": "2024-01-09T01:00+01:00"},
        {"valid": 0.2, "test": 0.2},
        {"valid": "48h", "test": "2d", "end": "2024-01-11"},
        {"valid": START + 6 * DAY, "test": 0.2},
    ],
)
def test_a_calendar_is_cut_by_dates_lengths_or_shares(dates):
    rows = by_day(" ".join(f"1-{day + 1}-{day}" for day in range(10)))
    assert split_of(rows, [10], calendar_split=dates).part.tolist() == [0] * 6 + [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        ({"test": "2030-01-01"}, "no test rows.*from 2024-01-01 to 2024-01-10.*test: 0"),
        ({"valid": "2020-01-01"}, "no training rows"),
        ({"valid": "2024-01-09", "test": "2024-01-05"}, "valid before test"),
    ],
)
def test_dates_that_miss_the_rows_are_refused_with_their_span(dates, message):
    rows = by_day(" ".join(f"1-{day + 1}-{day}" for day in range(10)))
    with pytest.raises(DataError, match=message):
        split_of(rows, [10], calendar_split=dates)


@pytest.mark.parametrize("keep", [None, "last"])
def test_a_later_repeat_erases_no_earlier_row_and_strangers_are_not_ranked(keep):
    rows = by_day("1-1-0 2-2-0 1-2-1 3-1-1 1-1-2 3-2-2 4-1-2 2-3-2")
    dates = {"valid": "2024-01-02", "test": "2024-01-03"}
    split = split_of(rows, [3], calendar_split=dates, rm_dup_inter=keep)
    tested = before_test(split)

    assert np.flatnonzero(split.counted("valid")).tolist() == [2]
    assert np.flatnonzero(tested.in_phase("train")).tolist() == [0, 1, 2, 3]
    assert np.flatnonzero(tested.counted("test")).tolist() == [5, 7]  # item 3 is new: a miss
    assert np.flatnonzero(tested.excluded[REPEATS]).tolist() == [4]
    assert np.flatnonzero(tested.excluded[STRANGERS]).tolist() == [6]


@pytest.mark.parametrize(
    "settings",
    [{"calendar_split": {}}, {"time_split": {}}, {"cross_domain": {"split": "cold_start"}}],
    ids=str,
)
def test_a_dislike_is_known_no_sooner_than_the_held_out_rows_around_it(settings):
    rows = made_up()
    split = split_of(replace(rows, rating=1.0 + rows.item % 5), min_rating=3, **settings)
    known = split.rows[split.known("train") & (split.use == Use.DISLIKED)]

    assert split.train.rating.min() == split.test.rating.min() == 3
    assert set(split.rated.rating) == {1, 2, 3, 4, 5}
    for row in range(len(split.test)):
        theirs = known[known.user == split.test.user[row]]
        if "cross_domain" in settings:
            assert not split.domains[-1].holds(theirs.item).any()
        else:
            assert (theirs.time < split.test.time[row]).all()


def test_a_bot_trains_with_no_more_rows_than_the_busiest_person_and_is_named():
    people = made_up(300)
    bot = Rows(np.full(3000, 41), np.arange(3000) + 61, time=START + np.arange(3000.0))
    rows = Rows.concat([people, bot])
    split = split_of(rows, [3060], eval_args=RANDOM)
    counts = np.bincount(split.train.user)

    assert counts[41] == counts[:41].max()
    sampled = split_of(rows, [3060], eval_args=RANDOM, sampled_candidates=5)
    assert 41 in split.rows.user[split.counted("test")]  # as one list
    assert 41 not in sampled.rows.user[sampled.counted("test")]
    assert split.had("test").lengths[41] == 2700
    assert audit(split)["outsized_users"] == "u041"
    assert "outsized_users" not in audit(split_of(people, eval_args=RANDOM))
    assert len(split_of(rows, [3060], eval_args=RANDOM, max_user_rows=None).train) > 2400


@pytest.mark.parametrize(
    ("is_one_product", "said"), [(False, "auto"), (True, "auto"), (False, True)]
)
def test_equal_ids_are_one_product_only_if_the_rows_or_the_user_say_so(is_one_product, said):
    books, films = made_up(400, seed=1), made_up(400, seed=1 if is_one_product else 2)
    rows = Rows.concat([books, replace(films, item=films.item + 60)[::-1]])
    ids = ["", *map(str, range(60)), *map(str, range(60))]
    split = split_of(rows, [60, 60], ids, eval_args=RANDOM, cross_domain={"same_items": said})

    are_one = is_one_product or said is True
    assert audit(split)["items_in_both_domains"] == (60 if are_one else 0)
    assert (split.counted("test").sum() < len(split.test)) == are_one


def test_settings_are_chosen_without_twin_rows_though_the_test_keeps_them():
    books = made_up(400)
    twins = books[books.item <= 10]
    others = made_up(300, n_items=50, seed=3)
    films = [replace(twins, item=twins.item + 60), replace(others, item=others.item + 70)]
    split = split_of(Rows.concat([books, *films]), [60, 60], eval_args=RANDOM)

    assert (split.excluded[TWINS] == split.twin_rows & split.in_phase("valid")).all()
    assert split.excluded[TWINS].any()
    assert (split.twin_rows & split.counted("test")).any()
