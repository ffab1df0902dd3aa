import json

import numpy as np
import pytest
import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.packing import pack, unpack
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.signals.text import TextEncoder
from recbole_cdr_curio.signals.textmatch import STORED, TextMatchSettings, fit_textmatch

SETTINGS = TextMatchSettings.parse(defaults("model/TextMatch"))
DOMAINS = (Domain("pets", 0, 1, 81), Domain("books", 1, 81, 161))
TOPIC = np.arange(161) % 4
NEW = np.arange(149, 161)  # books with no rows
BLANK = 5  # has rows, and no content


def histories(*items):
    user = np.repeat(np.arange(len(items)), [len(each) for each in items])
    return Histories.of(Rows(user, np.concatenate(items).astype(int)), len(items))


def shop(kind):
    """Each user keeps to one topic, which the two domains describe with nothing in common."""
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(200), 8)
    rows = Rows(user, 4 * rng.integers(1, 37, len(user)) + user % 4)
    group = TOPIC + 4 * (np.arange(161) > 80)
    words = ["cat", "dog", "fish", "bird", "诗歌", "犯罪", "history", "travel"]
    texts = [f"{words[each]} {rng.integers(1000)}" for each in group]
    vectors = np.eye(12)[group] + rng.normal(1, 0.1, (161, 12))
    for item in (0, BLANK):
        texts[item], vectors[item] = "", 0
    return rows, None if kind == "vectors" else texts, None if kind == "text" else vectors


@pytest.fixture(scope="module", params=["text", "vectors", "both"])
def fitted(request):
    rows, texts, vectors = shop(request.param)
    return fit_textmatch(rows, DOMAINS, texts, vectors, SETTINGS, 0), rows, texts, vectors


def scores(matcher, *items):
    return matcher.score(histories(*items), DOMAINS[1], matcher.content.take(NEW))


def cosine(left, right, corpus=("red shoe", "blue shoe")):
    rows = TextEncoder.fit(corpus).encode([left, right])
    return (rows @ rows.T)[0, 1]


def test_tf_idf_by_hand():
    rows = TextEncoder.fit(["red shoe", "blue shoe", ""]).encode(["shoe shoe", "", "?!"])
    unseen = 1 + np.log(3)  # the pairs (start, shoe) and (shoe, shoe); "shoe" has an IDF of 1
    expected = np.array([1 + np.log(2), unseen, unseen])
    assert np.sort(rows.data) == pytest.approx(expected / np.linalg.norm(expected))
    assert np.diff(rows.indptr).tolist() == [3, 0, 0]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Sony WH-1000XM4", "sony wh1000 xm4"),
        ("L'Oréal", "l oreal"),
        ("苹果iPhone手机", "苹果 \uff29\uff30\uff28\uff2f\uff2e\uff25 手机"),
    ],
)
def test_spellings_of_one_title_are_equal(left, right):
    assert cosine(left, right) == pytest.approx(1)


def test_scripts_and_words_that_the_fit_never_saw():
    assert cosine("华为手机壳", "小米手机") > cosine("华为手机壳", "机械手") > 0
    assert cosine("华为手机壳", "纯棉衬衫") == cosine("किताब", "कुरता") == 0
    assert cosine("acme anvil", "acme rocket") > 0 == cosine("acme anvil", "zenith rocket")


@pytest.mark.parametrize("history", [[8, 12], [88, 92], [8, 88]])
def test_new_products_of_the_topic_lead_within_and_across_domains(fitted, history):
    found = scores(fitted[0], *(np.add(history, topic) for topic in range(4)))
    assert found.dtype == torch.float32
    assert (found > 0).all()
    assert (TOPIC[NEW][found.topk(3).indices] == np.arange(4)[:, None]).all()


def test_no_content_is_no_evidence(fitted):
    matcher = fitted[0]
    content = matcher.content.take(np.array([BLANK, 9]))
    found = matcher.score(histories([], [BLANK], [13]), DOMAINS[0], content)
    assert (found != 0).tolist() == [[False, False], [False, False], [False, True]]
    assert matcher.score(histories([13]), DOMAINS[0], content.take(slice(0))).shape == (1, 0)


def test_a_score_ignores_the_batch_the_other_products_and_repeats(fitted):
    matcher = fitted[0]
    together = matcher.score(histories([90, 7], [8, 12, 8]), DOMAINS[1], matcher.content)
    torch.testing.assert_close(together[1:, NEW], scores(matcher, [8, 12]), rtol=1e-4, atol=1e-6)


def test_later_products_score_as_those_in_the_table(fitted):
    matcher, _, texts, vectors = fitted
    later = matcher.encode(texts and texts[149:], None if vectors is None else vectors[149:])
    found = matcher.score(histories([8]), DOMAINS[1], later)
    torch.testing.assert_close(found, scores(matcher, [8]), rtol=1e-4, atol=1e-6)


def test_items_and_users_without_rows_change_nothing(fitted):
    matcher, rows, texts, vectors = fitted
    wider = fit_textmatch(
        Rows(3 * rows.user + 1, rows.item + 2),
        (Domain("pets", 0, 1, 83), Domain("books", 1, 83, 163)),
        texts and ["", "cat travel", "a new word", *texts[1:]],
        None if vectors is None else np.insert(vectors, [1, 1], 7, axis=0),
        SETTINGS,
        0,
    )
    found = wider.score(histories([10]), Domain("books", 1, 83, 163), wider.content.take(NEW + 2))
    torch.testing.assert_close(found, scores(matcher, [8]), rtol=1e-4, atol=1e-6)


def test_it_survives_packing(fitted):
    tree, tensors = pack(fitted[0])
    restored = unpack(json.loads(json.dumps(tree)), tensors, STORED)
    assert torch.equal(scores(restored, [8], [90]), scores(fitted[0], [8], [90]))


def test_a_user_who_buys_everything_does_not_dominate():
    rows, texts, _ = shop("text")
    rows = Rows.concat([rows, Rows(np.full(3000, 200), np.r_[1:149, 161:3013])])
    domains, texts = (*DOMAINS, Domain("toys", 2, 161, 3013)), texts + ["cat travel"] * 2852
    matcher = fit_textmatch(rows, domains, texts, None, SETTINGS, 0)
    assert np.diff(matcher.purchases.indptr).max() == 200
    assert (TOPIC[NEW][scores(matcher, [8, 12])[0].topk(3).indices] == 0).all()


@pytest.mark.parametrize("n_rows", [0, 1, 3])
def test_few_rows_give_the_plain_cosine(n_rows):
    texts = ["", "red shoe", "blue shoe", "red hat", "tea"]
    vectors = np.array([[0, 0], [1, 0], [3, 4], [0, 1], [-1, 0]], dtype=float)
    domain, rows = Domain("all", 0, 1, 5), Rows(np.zeros(3, int), np.arange(1, 4))[:n_rows]
    tf_idf = TextEncoder.fit(texts[1 : 1 + n_rows]).encode(texts)
    for content, cosines, evidence in [
        ((texts, None), (tf_idf @ tf_idf.T).toarray()[1], [0, 1, 1, 1, 0]),
        ((None, vectors), [0, 1, 0.6, 0, -1], [0, 1, 1, 1, 1]),
    ]:
        matcher = fit_textmatch(rows, [domain], *content, SETTINGS, 0)
        found = matcher.score(histories([1]), domain, matcher.content)[0].numpy()
        assert found == pytest.approx(np.logaddexp(0, cosines) * evidence, abs=1e-6)


def test_unusable_content_is_refused():
    rows, _, vectors = shop("vectors")
    with pytest.raises(DataError, match="No product has text or a vector"):
        fit_textmatch(rows, DOMAINS, [" "] * 161, None, SETTINGS, 0)
    matcher = fit_textmatch(rows[:3], DOMAINS, None, vectors, SETTINGS, 0)
    with pytest.raises(DataError, match="have 5 numbers, and the model was fitted on 12"):
        matcher.encode(None, np.ones((1, 5)))
    with pytest.raises(DataError, match="NaN or infinity"):
        matcher.encode(None, np.full((1, 12), np.nan))
