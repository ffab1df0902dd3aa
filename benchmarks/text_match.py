"""TextMatch beside the plain cosine of TF-IDF, on items that are held out whole.

python -m benchmarks.text_match --dataset beauty-toys
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import seconds, set_up
from recbole_cdr_curio.core.split import Use
from recbole_cdr_curio.data.exclusions import with_exclusions
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.plugin.trained import Trained

FOLDS = 4


class PlainCosine(Scorer):
    """With the sum of the history, over words."""

    def __init__(self, split):
        texts = split.products.content(split.n_items)[0]
        self.tf_idf = TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit_transform(texts)

    def score(self, query):
        profiles = query.histories.rows.matrix(len(query), self.tf_idf.shape[0]) @ self.tf_idf
        return torch.from_numpy((profiles @ self.tf_idf[query.domain.items].T).toarray())


def known_in_one_domain(split, fold):
    """A fold of the users of several domains keep the training rows of just one, at random."""
    generator = np.random.default_rng(0)
    kept, folds = (generator.integers(n, size=split.n_users) for n in (len(split.domains), FOLDS))
    is_drawn = ((split.domain_counts > 0).sum(axis=1) > 1) & (folds == fold)
    user, domain = split.rows.user, split.catalogue.domain_index(split.rows.item)
    is_gone = split.in_phase("train") & is_drawn[user] & (domain != kept[user])
    return with_exclusions(replace(split, use=np.where(is_gone, Use.WITHHELD, split.use)))


def lists_of(run, dataset, newcomers_only):
    """Each list's NDCG@10, by scorer."""
    model, found = type(run.model)(run.config, dataset), {}
    print(f"Fitted in {seconds(model.solve):.0f} s")
    for name, scorer in {"TextMatch": model.fitted, "cosine": PlainCosine(dataset.split)}.items():
        pipeline = Pipeline(scorer, Fallback.of(dataset.split))
        test = Trained(run.config, model, dataset).evaluate_with(pipeline, run.test)
        found[name] = test.per_list()["ndcg@10"][test.is_cold() | (not newcomers_only)]
    return pd.DataFrame(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    args = parser.parse_args()
    cold = {"cross_domain.split": "cold_items", "cross_domain.cold_ratio": 0.15}
    run = set_up("TextMatch", args.dataset, metrics=["NDCG"], **cold)
    whole = run.train.dataset

    hidden = (whole.resplit(known_in_one_domain(whole.split, fold)) for fold in range(FOLDS))
    cases = {
        "whole history": lists_of(run, whole, False),
        "other domain alone": pd.concat(lists_of(run, dataset, True) for dataset in hidden),
    }
    for case, lists in cases.items():
        print(f"{case}, {len(lists):,} lists: {(100 * lists.mean()).round(2).to_dict()}")


if __name__ == "__main__":
    main()
