"""Texts as sparse TF-IDF rows."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.rows import Floats, Ints

# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul, which do not set every word apart.
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
INDIC = "\u0900-\u0963\u0971-\u0dff"  # their vowel signs are not letters to `re`
# Digits part from letters, so that "WH-1000XM4" and "wh1000 xm4" are the same tokens.
TOKEN = re.compile(rf"[{UNSPACED}]|\d+|[{INDIC}]+|[^\W\d_{UNSPACED}]+")
ASCII_TOKEN = re.compile("[a-z]+|[0-9]+")  # the same tokens, sooner
ACCENT = re.compile("[\u0300-\u036f]")
SPARE_COLUMNS = 2**16


@dataclass(frozen=True, eq=False)
class TextEncoder:
    """Sublinear TF-IDF of terms: tokens, and pairs of neighbouring tokens.

    Terms that the fit never saw share spare columns, so two products of a new brand still match.
    """

    terms: Ints  # sorted hashes; a term's column is its place here
    idf: Floats  # for each column, spare ones included

    @staticmethod
    def fit(texts: Sequence[str]) -> "TextEncoder":
        owner, hashes = _terms(texts)
        terms, columns = np.unique(hashes, return_inverse=True)
        counts = _counts(owner, columns, (len(texts), len(terms) + SPARE_COLUMNS))
        frequency = np.bincount(counts.indices, minlength=counts.shape[1])
        n_texts = np.count_nonzero(np.diff(counts.indptr))
        return TextEncoder(terms, (1 + np.log((1 + n_texts) / (1 + frequency))).astype(np.float32))

    def encode(self, texts: Sequence[str]) -> sp.csr_array:
        """A row of unit length for each text; a zero row where it has no token."""
        owner, hashes = _terms(texts)
        terms, inverse = np.unique(hashes, return_inverse=True)
        columns = np.searchsorted(self.terms, terms)
        unseen = columns == np.searchsorted(self.terms, terms, side="right")
        columns[unseen] = len(self.terms) + terms[unseen] % SPARE_COLUMNS
        rows = _counts(owner, columns[inverse], (len(texts), len(self.idf)))
        rows.data = (1 + np.log(rows.data)) * self.idf[rows.indices]
        return unit_rows(rows)


STORED = (TextEncoder,)


def unit_rows(rows: sp.csr_array) -> sp.csr_array:
    owner = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    norms = np.sqrt(np.bincount(owner, rows.data**2)).astype(np.float32)
    return sp.csr_array((rows.data / norms[owner], rows.indices, rows.indptr), shape=rows.shape)


def _tokens(text: str) -> list[str]:
    if text.isascii():
        return ASCII_TOKEN.findall(text.lower())
    text = unicodedata.normalize("NFC", ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return TOKEN.findall(text.casefold())


def _terms(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """Each occurrence of a term: the number of its text, and its hash."""
    tokenised = [_tokens(text) for text in texts]
    owner = np.repeat(np.arange(len(texts)), [len(tokens) for tokens in tokenised])
    tokens = list(chain.from_iterable(tokenised))
    digests = {token: blake2b(token.encode(), digest_size=8).digest() for token in set(tokens)}
    hashes = np.frombuffer(b"".join(map(digests.__getitem__, tokens)), dtype="<i8")
    # A first token, which is often the brand, pairs with the start of the text.
    previous = np.where(np.diff(owner, prepend=-1) == 0, np.roll(hashes, 1), 1)
    return np.tile(owner, 2), np.concatenate([hashes, previous * 1_000_003 + hashes])


def _counts(owner: Ints, columns: Ints, shape: tuple[int, int]) -> sp.csr_array:
    places = owner.astype(np.int32), columns.astype(np.int32)
    return sp.csr_array((np.ones(len(owner), dtype=np.float32), places), shape=shape)
