from collections import Counter

import numpy as np
import pandas as pd
import pytest

from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.data.write_split import write_split
from tests.support import generate, prepare, write_pair, write_single

PHASES = ("train", "valid", "test")
COLD = {"cross_domain": {"split": "cold_start"}}


def users_by_role(run, phase):
    users = {"source": set(), "target": set()}
    for user, item in run.pairs(phase):
        users[item.partition(":")[0]].add(user)
    return users


def test_a_cold_user_loses_one_domain_and_keeps_the_other(pair):
    run = prepare("CDRIB", pair, COLD).build()
    train, valid, test = (users_by_role(run, phase) for phase in PHASES)

    for (role, other), graph in zip(
        [("source", "target"), ("target", "source")], run.model.graphs.values(), strict=True
    ):
        assert len(valid[role]) == len(test[role]) == 6  # a fifth of 120, in four groups
        cold = valid[role] | test[role]
        assert len(cold) == 12
        assert not cold & train[role]
        assert cold <= train[other]
        assert not cold & set(run.split.raw_users[graph.users.ids.cpu()])


def test_evaluating_the_target_alone_holds_out_target_rows_alone(pair):
    run = prepare("PopRec", pair, cross_domain={"split": "cold_start", "evaluate": "target"})
    assert {role: len(users) for role, users in users_by_role(run, "test").items()} == {
        "source": 0,
        "target": 12,
    }
    assert not any("_" in key for key in run.fit().result())


@pytest.mark.parametrize("split", ["overlap", "cold_start"])
def test_only_the_splits_own_seed_moves_it(pair, split):
    def test_rows(model, seed, split_seed):
        block = {"split": split, "seed": split_seed}
        return prepare(model, pair, seed=seed, cross_domain=block).pairs("test")

    assert test_rows("BPR", 1, 5) == test_rows("CDRIB", 2, 5) != test_rows("BPR", 1, 6)


def test_changing_the_source_leaves_the_targets_split(pair, tmp_path):
    frames = generate().frames | {"books": generate(n_users=90, seed=4).frames["books"]}
    runs = prepare("PopRec", pair), prepare("PopRec", write_pair(tmp_path, frames))

    for phase in PHASES:
        one, other = ([p for p in run.pairs(phase) if "target:" in p[1]] for run in runs)
        assert one == other


def test_equal_item_ids_stay_apart_and_their_held_out_rows_do_not_count(tmp_path):
    films = generate().frames["films"]
    books = films[films["user_id"] < "u2"]
    run = prepare("PopRec", write_pair(tmp_path, {"books": books, "films": films})).fit()
    run.result()

    assert run.split.n_items == 1 + books["item_id"].nunique() + films["item_id"].nunique()
    known = {*run.pairs("train"), *run.pairs("valid")}
    fair = {
        user
        for user, item in run.pairs("test")
        if "target" in item and (user, item.replace("target", "source")) not in known
    }
    lists = run.trainer.evaluation.per_list()
    assert set(lists["user"][lists["domain"] == "target"]) == fair != set(films["user_id"])


@pytest.mark.parametrize("split", ["overlap", "cold_start"])
def test_overlap_ratio_hides_links_and_keeps_every_row(pair, split):
    whole, half = (
        prepare("PopRec", pair, cross_domain={"split": split, "overlap_ratio": ratio})
        for ratio in (1, 0.5)
    )
    shared = [run.split.domain_counts.all(axis=1).sum() for run in (whole, half)]

    assert shared[1] == shared[0] / 2
    assert len(half.split.train) == len(whole.split.train)
    assert users_by_role(half, "test")["target"] == users_by_role(whole, "test")["target"]


@pytest.mark.parametrize("model", ["BPR", "DisenCDR", "CDRIB"])
def test_train_on_target_goes_without_the_source(pair, model):
    run = prepare(model, pair, cross_domain={"train_on": "target"})
    assert not users_by_role(run, "train")["source"]
    assert run.pairs("test") == prepare(model, pair).pairs("test")
    result = run.fit().result()
    assert result["hit@10"] == result["target_hit@10"] > 0


def test_a_split_written_out_reloads_row_for_row(pair, tmp_path):
    made = prepare("PopRec", pair, COLD)
    write_split(made.split, tmp_path / "copy")
    given = prepare("PopRec", dataset="copy", data_path=str(tmp_path))

    for phase in PHASES:
        assert given.pairs(phase) == made.pairs(phase)
    assert given.split.fingerprint() == made.split.fingerprint()


def test_a_pre_split_setting_is_applied_or_refused(pair, tmp_path):
    write_split(prepare("PopRec", pair).split, tmp_path / "copy")
    with pytest.raises(ConfigError, match="benchmark_filename is set"):
        prepare("PopRec", COLD, dataset="copy", data_path=str(tmp_path))
    with pytest.raises(ConfigError, match="benchmark_filename is not set"):
        prepare("PopRec", pair, cross_domain={"split": "given"})


def test_recboles_data_keys_apply_to_one_domain(tmp_path):
    frames = generate().frames
    frames["books"] = frames["books"].rename(columns={"user_id": "source_id"})
    data = write_pair(tmp_path, frames)
    block = {
        "USER_ID_FIELD": "source_id",
        "load_col": {"inter": ["source_id", "item_id", "rating"]},
        "val_interval": {"rating": "[4,inf)"},
    }
    split = prepare("PopRec", data, source_domain=block).split

    lowest = [split.train.within(domain).rating.min() for domain in split.domains]
    assert lowest == [4, 1]


def test_a_link_file_joins_users_with_different_ids(pair, tmp_path):
    frames = generate().frames
    frames["books"]["user_id"] = "reader-" + frames["books"]["user_id"]
    data = write_pair(tmp_path, frames)
    with pytest.raises(DataError, match=r'no shared users: "books" has 140 users, such as reader-'):
        prepare("PopRec", data)

    links = "".join(f"reader-u{n}\tu{n}\n" for n in range(160))
    (tmp_path / "users.link").write_text("source_user_id:token\ttarget_user_id:token\n" + links)
    linked = prepare("PopRec", data, user_link_file_path="users.link")
    assert linked.pairs("test") == prepare("PopRec", pair).pairs("test")


def test_ratings_keep_their_scale_and_times_their_order(tmp_path):
    rows = generate().frames["films"]  # float32 cannot tell its times apart
    data = write_single(tmp_path, rows)
    split = prepare("CdRF", data, time_split={"valid": 0}, normalize_all=True).split

    assert set(split.train.rating) == {1, 2, 3, 4, 5}
    last = pd.Series(split.train.time).groupby(split.train.user).max()
    assert (pd.Series(split.test.time).groupby(split.test.user).min() > last).all()
    assert Counter(np.bincount(split.train.user)[1:]) == {6: 140}


def test_ids_stay_text(tmp_path):
    ids = ["007", "7", "NA", "null", "[PAD]", "1e5", "电影", 'a "b", c', "tab\there", " x "]
    rows = pd.DataFrame([(u, i) for u in ids for i in ids], columns=["user_id", "item_id"])
    split = prepare("PopRec", write_single(tmp_path, rows)).split
    assert sorted(split.raw_users[1:]) == sorted(split.catalogue.raw_ids[1:]) == sorted(ids)


def test_an_empty_part_is_refused_unless_asked_for(pair):
    with pytest.raises(DataError, match="leaves a validation or test part empty"):
        prepare("PopRec", pair, cross_domain={"split": "cold_start", "cold_ratio": 0.01})
    with pytest.raises(DataError, match='leaves "books" no training rows'):
        prepare("PopRec", pair, time_split={"history": 0.01})
    run = prepare("PopRec", pair, eval_args={"split": {"RS": [8, 0, 2]}})
    assert run.fit().result()["hit@10"] > 0


@pytest.mark.parametrize(
    "settings",
    [
        {"sampled_candidates": 15, "cross_domain": {"seed": 5, "drop_twins": True}},
        {"cross_domain": {"same_items": True}, "min_rating": 3},
        {"cross_domain": {"split": "next"}, "val_interval": {"rating": "[2,inf)"}},
        {"calendar_split": {}},
    ],
    ids=str,
)
def test_the_copy_of_a_split_gives_the_same_figures(tmp_path, settings):
    films = generate().frames["films"]
    frames = {
        "books": pd.concat([films[::2], films[::3].assign(timestamp=films["timestamp"] + 500)]),
        "films": films,
    }
    made = prepare("GraphBridge", write_pair(tmp_path, frames), settings).fit()
    write_split(made.split, tmp_path / "copy")

    given = prepare("GraphBridge", dataset="copy", data_path=str(tmp_path)).fit()

    assert made.split.counted("test").sum() < len(made.split.test)
    assert given.result() == made.result()


def test_of_repeated_rows_the_truly_last_stays(tmp_path):
    rows = generate().frames["films"]
    older = rows.assign(timestamp=rows["timestamp"] - 1, rating=0)
    data = write_single(tmp_path, pd.concat([rows, older]))
    assert prepare("PopRec", data, rm_dup_inter="last").split.rows.rating.min() == 1


@pytest.mark.parametrize("columns", [["timestamp"], []])
def test_training_with_no_shuffling_goes_by_time_and_never_domain_by_domain(tmp_path, columns):
    frames = {
        name: rows[["user_id", "item_id", *columns]] for name, rows in generate().frames.items()
    }
    run = prepare("CMF", write_pair(tmp_path, frames), shuffle=False)

    for batch in run.train:
        assert 0.3 < run.split.domains[0].holds(batch["item_id"]).float().mean() < 0.7
    if columns:
        assert (np.diff(run.split.rows.time[run.train.dataset.row_numbers]) >= 0).all()
