source_domain: {dataset: books}
target_domain: {dataset: films}
cross_domain: {split: overlap, evaluate: both}
valid_metric: NDCG@10
