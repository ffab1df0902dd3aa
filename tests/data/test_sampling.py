import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.evaluation.candidates import sample_candidates
from tests.support import generate, prepare, write_pair


def batches(run, epochs):
    columns = [
        [b[f] for f in ("user_id", "item_id", "neg_item_id")]
        for _ in range(epochs)
        for b in run.train
    ]
    return (torch.cat(column).numpy().copy() for column in zip(*columns, strict=True))


@pytest.mark.parametrize("distribution", ["uniform", "popularity"])
def test_negatives_reach_every_item_of_the_positives_domain_and_nothing_else(pair, distribution):
    run = prepare("BPR", pair, train_neg_sample_args={"distribution": distribution})
    users, items, negatives = batches(run, epochs=3)

    for domain in run.split.domains:
        assert set(negatives[domain.holds(items)]) == set(run.split.train.within(domain).item)
    assert not run.split.train_matrix[users, negatives].any()


def test_sampling_ends_for_users_who_have_all_or_nearly_all_items(tmp_path):
    frames = generate().frames
    films = frames["films"]["item_id"].unique()
    greedy = pd.DataFrame(
        {
            "user_id": ["all"] * len(films) + ["most"] * (len(films) - 1),
            "item_id": [*films, *films[1:]],
        }
    )
    frames["films"] = pd.concat([frames["films"], greedy])
    run = prepare("BPR", write_pair(tmp_path, frames), cross_domain={"split": "cold_start"})
    users, _, negatives = batches(run, epochs=1)

    of_most = negatives[run.split.raw_users[users] == "most"]
    assert set(run.split.catalogue.raw_ids[of_most]) == {films[0]}


def test_an_epoch_has_a_fixed_number_of_steps_unless_the_batch_size_is_set(pair):
    assert len(list(prepare("CDRIB", pair, steps_per_epoch=7).train)) == 7
    assert [len(b) for b in prepare("CDRIB", pair, train_batch_size=1000).train] == [
        1000,
        1000,
        240,
    ]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(1, 40), st.floats(0.05, 1))
def test_candidates_are_distinct_and_exclude_all_the_users_items(seed, count, density):
    generator = np.random.default_rng(seed)
    has = generator.random((8, 31)) < density
    has[:, 0], has[0, 1] = False, True
    owned, pool = Rows(*has.nonzero()), np.flatnonzero(generator.random(30) < 0.8) + 1

    ((_, candidates, own),) = sample_candidates(owned, pool, owned.matrix(8, 31), count, [seed])

    for line, user in enumerate(owned.user):
        assert candidates[line, own[line]] == owned.item[line]
        others = [item for item in np.delete(candidates[line], own[line]) if item]
        free = set(pool) - set(np.flatnonzero(has[user]))
        assert len(others) == len(set(others) & free) == min(count, len(free))


def test_every_free_item_is_as_likely_as_any_other():
    owned = Rows(np.zeros(3, dtype=np.int64), np.array([1, 2, 3]))
    rows = owned[np.zeros(20_000, dtype=np.int64)]
    blocks = sample_candidates(rows, np.arange(1, 24), owned.matrix(1, 24), 5, [0])
    counts = np.bincount(np.concatenate([items.ravel() for _, items, _ in blocks]))
    np.testing.assert_allclose(counts[4:] / len(rows), 5 / 20, atol=0.02)
