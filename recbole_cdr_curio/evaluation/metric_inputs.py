"""What metrics need to know of the training rows and the items, for one domain."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.evaluator.collector import DataStruct

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.rows import Ints, Rows
from recbole_cdr_curio.core.split import Phase, Split
from recbole_cdr_curio.evaluation.candidates import first_unowned

CATEGORY = "(?i)categor|class|genre"  # in the name of the field that `category_field` defaults to


@dataclass(frozen=True)
class MetricInputs:
    """A metric that needs "data.owners" gets what `owners` returns, and so on."""

    config: Config
    dataset: Dataset  # for its item features
    split: Split
    phase: Phase
    domain: Domain

    def num_items(self, lists: DataStruct) -> int:
        # RecBole counts the padding id; so do we, where its own figures could be set beside ours.
        return self.split.n_items if len(self.split.domains) == 1 else self.domain.size

    def num_users(self, lists: DataStruct) -> int:
        return self.split.n_users

    def count_items(self, lists: DataStruct) -> Counter[int]:
        return Counter(self._training_rows().item.tolist())

    def count_users(self, lists: DataStruct) -> Counter[int]:
        return Counter(self._training_rows().user.tolist())

    def owners(self, lists: DataStruct) -> tuple[Ints, int]:
        """How many users have each item, and how many the domain has."""
        n_users = np.count_nonzero(self.split.domain_counts[:, self.domain.index])
        return self.split.popularity, int(n_users)

    def popular_lists(self, lists: DataStruct) -> Ints:
        """What PopRec would show each user; 0 where the items run out."""
        split, domain, users = self.split, self.domain, lists["rec.users"].numpy()
        ranking = domain.start + np.argsort(-split.popularity[domain.items], kind="stable")
        seen = split.query(self.phase, domain, users).seen
        owned = (split.rows[:0] if seen is None else seen.rows).matrix(len(users), split.n_items)
        return first_unowned(ranking, np.zeros_like(users), owned, max(self.config["topk"]))

    def item_vectors(self, lists: DataStruct) -> Any:
        """Each item's training column, or its tokens in `ils_field`."""
        if self.config["ils_field"] is None:
            return sp.csr_array(self.split.train_matrix.T)
        return self._item_field("ils_field")

    def item_categories(self, lists: DataStruct) -> sp.csr_array:
        """The domain's items x their categories; other items have none."""
        categories = self._item_field("category_field")
        if not sp.issparse(categories):
            raise ConfigError("category_field must be a token or token_seq field, not a number.")
        return sp.diags_array(1.0 * self.domain.holds(np.arange(self.split.n_items))) @ categories

    def _item_field(self, key: str) -> Any:
        """From RecBole's features, if it has loaded the field; else from the `.item` files."""
        field, features = self.config[key], self.dataset.item_feat
        if features is not None and field in features:
            values = features[field].numpy().reshape(len(features), -1)
            if values.dtype.kind == "f":
                return values
            item, place = values.nonzero()
            return Rows(item, values[item, place]).matrix(len(values), self.dataset.num(field))
        tokens = self.dataset.item_tokens()
        field = field or next((name for name in tokens if re.search(CATEGORY, name)), None)
        if field not in tokens:
            raise ConfigError(
                f"{key} must name a token field of the items, and is {field or 'not set'}. "
                f"The .item files have {', '.join(tokens) or 'none'}."
            )
        codes, distinct = pd.factorize(tokens[field])
        pairs = Rows(tokens[field].index.to_numpy(np.int64), codes)
        return pairs.matrix(self.split.n_items, max(len(distinct), 1))

    def _training_rows(self) -> Rows:
        """As in RecBole, the first row of a sequence is no training row."""
        rows = self.split.train
        if self.split.settings.sequential and self.config["benchmark_filename"] is None:
            rows = rows[rows.time_order()]
            rows = rows[np.delete(np.arange(len(rows)), np.unique(rows.user, True)[1])]
        return rows.within(self.domain)
