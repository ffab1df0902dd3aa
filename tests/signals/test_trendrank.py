from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.signals.examples import Sampler
from recbole_cdr_curio.signals.snapshot import Snapshot, stacked
from recbole_cdr_curio.signals.trendrank import TrendRankSettings, fit_trendrank
from recbole_cdr_curio.signals.trends import recent_popularity
from tests.signals.shop import DAY, domains_of, rows_of, shop

SMALL = {"n_candidates": 30, "n_factors": 8, "n_backtests": 3, "ranker_steps": 40}
SETTINGS = TrendRankSettings.parse(defaults("model/TrendRank") | SMALL)
QUICK = SETTINGS.model_copy(update={"n_backtests": 1, "ranker_steps": 3})
DOMAINS = domains_of(60, 60)
ROWS = shop()
TRAIN, VALID, TEST = ROWS[:2000], ROWS[2000:2200], ROWS[2200:]
KNOWN = ROWS[:2200]
TASKS = "calendar", "next", "random"


def fit(rows, task="calendar", settings=QUICK, domains=DOMAINS, seed=0, **options):
    return fit_trendrank(rows, 1000, domains[-1].stop, domains, settings, seed, task, **options)


def histories_of(rows, users=range(1, 201)):
    return Histories.of(rows, 1000).take(np.array(users, dtype=np.int64))


def ranked(ranker, histories, domain):
    items, _ = ranker.candidates(histories, domain)
    logits = ranker.logits(histories, domain, items).masked_fill(items == 0, -torch.inf)
    logits, order = logits.sort(dim=1, descending=True, stable=True)
    return items.gather(1, order), logits


def hits(ranker, known, later, k=2):
    """The rows of `later` among their user's first `k` of the domain."""
    histories = histories_of(known, later.user)
    tops = torch.hstack([ranked(ranker, histories, domain)[0][:, :k] for domain in DOMAINS])
    return (tops.numpy() == later.item[:, None]).sum()


def trusting(ranker, trust):
    return replace(ranker, choices=replace(ranker.choices, trust=trust))


@pytest.fixture(scope="module")
def ranker():
    choices = fit(TRAIN, settings=SETTINGS, validation=VALID).choices
    refitted = fit(KNOWN, settings=SETTINGS, settled=choices)
    assert refitted.choices == choices
    return refitted


def test_it_beats_recent_popularity_where_tastes_differ(ranker):
    assert ranker.choices.horizon == VALID.time.max() - TRAIN.time.max()
    assert hits(ranker, KNOWN, TEST) > 1.3 * hits(trusting(ranker, 0.0), KNOWN, TEST)


def test_with_no_trust_the_lists_are_recent_best_sellers(ranker):
    popularity = recent_popularity(KNOWN, 121, ranker.choices.half_life)
    items = ranked(trusting(ranker, 0.0), histories_of(KNOWN), DOMAINS[0])[0]
    best = 1 + np.argsort(-popularity[1:61], kind="stable")
    for user in range(1, 201):
        unseen = best[~np.isin(best, KNOWN.item[KNOWN.user == user])]
        assert items[user - 1, :10].tolist() == unseen[:10].tolist()


def test_validation_withdraws_trust_when_the_backtests_mislead():
    best = recent_popularity(TRAIN, 121, DAY * 5).argsort()[-2:]
    herd = Rows(np.arange(1, 201).repeat(2), np.tile(best, 200), time=VALID.time.repeat(2))
    assert fit(TRAIN, settings=SETTINGS, validation=herd).choices.trust < 1


def test_with_little_evidence_it_stays_near_recent_popularity():
    rows = ROWS[::40]
    ranker, histories = fit(rows, "next", SETTINGS), histories_of(rows)
    items, _ = ranker.candidates(histories, DOMAINS[0])
    full, none = (trusting(ranker, t).logits(histories, DOMAINS[0], items) for t in (1.0, 0.0))
    assert (full - none).std() < 0.2 * none.std()


def test_with_no_times_it_uses_the_order():
    starts = np.random.default_rng(0).integers(120, size=200)
    walks = 1 + np.random.default_rng(1).permutation(120)[(starts[:, None] + np.arange(7)) % 120]
    users = np.arange(1, 201)
    rows = Rows(users.repeat(6), walks[:, :6].ravel())
    # Without the order, the item before a walk would be as likely as the one after it.
    assert hits(fit(rows, "next", SETTINGS), rows, Rows(users, walks[:, 6]), k=1) > 180


def test_it_carries_taste_to_a_domain_that_is_new_to_the_user():
    rows = shop(life=1e4)
    hidden = DOMAINS[1].holds(rows.item) & (rows.user <= 80)
    known = Rows(rows.user, rows.item)[~hidden]
    valid, test = (rows[hidden & ((rows.user <= 30) == side)] for side in (True, False))
    ranker = fit(known, "random", SETTINGS.model_copy(update={"n_backtests": 6}), validation=valid)
    assert ranker.choices.cold_share == 1
    assert hits(ranker, known, test) > 1.3 * hits(trusting(ranker, 0.0), known, test)


def test_own_items_are_candidates_only_if_repeatable(ranker):
    histories = histories_of(KNOWN)
    own = histories.rows.matrix(200, 121).toarray() > 0
    own[:, 61:] = False

    def offered(ranker):
        items = ranker.candidates(histories, DOMAINS[0])[0].numpy()
        assert all(len(set(line) - {0}) == np.count_nonzero(line) for line in items)
        assert (DOMAINS[0].holds(items) | (items == 0)).all()
        return np.take_along_axis(own, items, axis=1).sum() / own.sum()

    assert offered(ranker) == 0
    assert offered(fit(KNOWN, repeatable=True)) > 0.5


def test_it_learns_that_people_buy_the_same_again():
    rng = np.random.default_rng(0)
    favourite, user = rng.integers(1, 121, size=201), rng.integers(1, 201, size=2000)
    item = np.where(rng.random(2000) < 0.7, favourite[user], rng.integers(1, 121, size=2000))
    rows = Rows(user, item, time=np.arange(2000.0))
    ranker = fit(rows, settings=SETTINGS, repeatable=True)
    assert hits(ranker, rows, Rows(np.arange(1, 201), favourite[1:]), k=1) > 170


@pytest.mark.parametrize("task", TASKS)
def test_ids_with_no_row_change_nothing(task):
    def spread(rows):
        return Rows(3 * rows.user, 2 * rows.item, time=rows.time)

    wide = domains_of(120, 125)
    plain = fit(TRAIN, task, validation=VALID)
    shifted = fit(spread(TRAIN), task, domains=wide, validation=spread(VALID))
    items, logits = ranked(plain, histories_of(TRAIN), DOMAINS[1])
    other = ranked(shifted, histories_of(spread(TRAIN), range(3, 601, 3)), wide[1])
    assert torch.equal(other[0], 2 * items)
    assert torch.equal(other[1], logits)


def test_the_seed_decides_and_global_generators_are_left_alone():
    state = torch.get_rng_state()
    a, b, c = (fit(KNOWN, seed=seed).network.inner for seed in (1, 1, 2))
    assert torch.equal(a, b)
    assert not torch.equal(a, c)
    assert torch.equal(state, torch.get_rng_state())


def test_no_row_after_a_cut_changes_a_signal_as_of_that_cut(ranker, monkeypatch):
    seen = []
    examples = Sampler.examples

    def watched(self, snapshot, earlier, later):
        histories = histories_of(earlier)
        reading = snapshot.read(histories, DOMAINS[0])
        items = snapshot.candidates(reading)
        seen.append((snapshot.now, items, stacked(snapshot.signals(reading, items))))
        return examples(self, snapshot, earlier, later)

    monkeypatch.setattr(Sampler, "examples", watched)
    fit(KNOWN, settled=ranker.choices)
    cut, items, signals = seen[0]
    is_after = KNOWN.time > cut
    assert is_after.sum() > 100
    seen.clear()
    edited = [np.where(is_after, ids[::-1], ids) for ids in (KNOWN.user, KNOWN.item)]
    fit(Rows(*edited, time=KNOWN.time), settled=ranker.choices)
    assert np.array_equal(seen[0][1], items)
    assert np.array_equal(seen[0][2], signals)


def test_the_unit_of_time_does_not_matter():
    def first_places(unit):
        rows = Rows(KNOWN.user, KNOWN.item, time=KNOWN.time / unit + 1000)
        return ranked(fit(rows), histories_of(rows), DOMAINS[0])[0][:, :5]

    assert (first_places(1) == first_places(DAY)).float().mean() > 0.97


def test_a_result_does_not_depend_on_the_batch_the_other_items_or_the_thread(ranker):
    histories = histories_of(KNOWN)
    items, logits = ranked(ranker, histories, DOMAINS[0])

    def alone(user):
        return ranked(ranker, histories.take(np.array([user])), DOMAINS[0])

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(alone, range(0, 200, 20)))
    assert torch.equal(torch.cat([result[0] for result in results]), items[::20])
    assert torch.allclose(torch.cat([result[1] for result in results]), logits[::20], atol=1e-4)
    assert torch.allclose(
        ranker.logits(histories, DOMAINS[0], items[:, 3:4]), logits[:, 3:4], atol=1e-4
    )


def test_contributions_add_up_to_the_logits(ranker):
    histories = histories_of(KNOWN)
    items, _ = ranker.candidates(histories, DOMAINS[0])
    parts = ranker.contributions(histories, DOMAINS[0], items)
    assert list(parts) == ["trend", "recent_buyers", "bought_together", "similar_users", "habits"]
    assert torch.allclose(
        sum(parts.values()), ranker.logits(histories, DOMAINS[0], items), atol=1e-4
    )


ODD_ROWS = {
    "none": KNOWN[:0],
    "one": KNOWN[:1],
    "one user": Rows(np.ones(30, dtype=np.int64), np.arange(1, 31), time=np.arange(30.0)),
    "one item": Rows(np.arange(30), np.ones(30, dtype=np.int64), time=np.arange(30.0)),
    "no times": Rows(KNOWN.user, KNOWN.item)[:300],
    "equal times": replace(KNOWN[:300], time=np.full(300, 5.0)),
    "two times": replace(KNOWN[:300], time=np.arange(300.0) // 290),
    "some times": replace(KNOWN[:300], time=np.where(np.arange(300) % 3, KNOWN.time[:300], np.nan)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", ODD_ROWS)
def test_odd_rows_and_odd_histories_get_finite_logits(name, task):
    domains = domains_of(1, 119, 5)
    rows = ODD_ROWS[name]
    valid = Rows(
        np.array([1, 1]), np.array([40, 123]), time=None if rows.time is None else np.ones(2)
    )
    ranker = fit(rows, task, domains=domains, validation=valid, repeatable=name == "one user")
    odd = rows_of((1, 125, 1e12), (2, 1, np.nan), (2, 1, -1e12), (2, 7, 0))
    for histories in Histories.of(odd, 3), Histories.of(odd[:0], 1), Histories.of(odd[:0], 0):
        for domain in domains:
            items = torch.arange(domain.start, domain.stop).expand(len(histories), -1)
            assert ranker.logits(histories, domain, items).isfinite().all()
            assert np.isin(ranker.candidates(histories, domain)[0], [0, *rows.item]).all()


def test_a_user_with_very_many_rows_counts_as_one(ranker):
    rng = np.random.default_rng(0)
    time = rng.uniform(0, KNOWN.time.max(), 20_000)
    bot = Rows(np.full(20_000, 500), rng.integers(1, 121, size=20_000), time=time)
    beside_bot = fit(Rows.concat([KNOWN, bot]), settings=SETTINGS, settled=ranker.choices)
    assert hits(beside_bot, KNOWN, TEST) > 0.85 * hits(ranker, KNOWN, TEST)


def test_a_ranker_holds_only_plain_frozen_values():
    seen = set()

    def check(value):
        seen.add(type(value))
        if isinstance(value, tuple):
            return all(map(check, value))
        if is_dataclass(value):
            parts = tuple(getattr(value, field.name) for field in fields(value))
            return value.__dataclass_params__.frozen and check(parts)
        if isinstance(value, torch.Tensor):
            return not value.requires_grad
        return type(value) in (np.ndarray, sp.csr_array, int, float, str, type(None))

    with torch.no_grad():
        assert check(fit(KNOWN, "next", repeatable=True))
    assert {Snapshot, Domain, sp.csr_array, torch.Tensor} <= seen
