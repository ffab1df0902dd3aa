import numpy as np
import pytest

from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.signals.trends import choose_half_life, recent_popularity, row_worth
from tests.signals.shop import DAY, domains_of, rows_of, shop

DOMAINS = domains_of(60, 60)


def test_each_user_counts_once_by_their_last_row():
    rows = rows_of((1, 1, 20), (1, 1, 0), (2, 1, 10), (2, 2, 30))
    assert recent_popularity(rows, 4, 10).tolist() == [0, 0.5 + 0.25, 1, 0]
    assert recent_popularity(rows, 4, np.inf).tolist() == [0, 2, 1, 0]
    assert recent_popularity(Rows(rows.user, rows.item), 4, 10).tolist() == [0, 2, 1, 0]


def test_a_row_with_no_time_is_as_old_as_the_oldest():
    rows = rows_of((1, 1, np.nan), (1, 2, 0), (1, 3, 10))
    assert recent_popularity(rows, 4, 10).tolist() == [0, 0.5, 0.5, 1]


def test_long_forgotten_items_stay_above_zero_and_in_order_of_their_counts():
    rows = rows_of((1, 1, 0), (1, 2, 0), (2, 2, 0), (1, 3, 1e9))
    popularity = recent_popularity(rows, 4, 1).astype(np.float32)
    assert 0 == popularity[0] < popularity[1] < popularity[2] < popularity[3]


def test_the_half_life_follows_the_life_of_products():
    def chosen(life):
        rows = shop(n_rows=6000, life=life)
        return choose_half_life(rows[:5700], rows[5700:], 121, DOMAINS)

    assert chosen(5) < 10 * DAY
    assert chosen(5) < chosen(100)


def test_steady_sales_need_no_decay():
    item = np.tile([1, 1, 1, 2, 2, 3], 50)
    rows = Rows(np.arange(300), item, time=np.arange(300.0) // 6)
    assert choose_half_life(rows[:240], rows[240:], 121, DOMAINS) == np.inf


def test_the_half_life_is_in_the_unit_of_the_times_and_needs_no_later_rows():
    rows = shop()
    in_days = Rows(rows.user, rows.item, time=rows.time / DAY)
    half_life = choose_half_life(rows, rows[:0], 121, DOMAINS)
    assert half_life < 30 * DAY
    assert choose_half_life(in_days, rows[:0], 121, DOMAINS) == pytest.approx(half_life / DAY)


@pytest.mark.parametrize("time", [None, np.full(50, 7.0), np.full(50, np.nan)])
def test_times_that_say_nothing_give_no_decay(time):
    rows = Rows(np.arange(50), np.arange(50) + 1, time=time)
    assert choose_half_life(rows, rows[:0], 121, DOMAINS) == np.inf
    assert choose_half_life(rows[:0], rows, 121, DOMAINS) == np.inf


def test_a_row_is_worth_less_in_a_longer_list():
    pair = 1 / (1 + 1 / np.log2(3))
    assert row_worth(np.array([0, 1, 1])) == pytest.approx([1, pair, pair])
