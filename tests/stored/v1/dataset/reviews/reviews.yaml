cross_domain: {seed: 2020}
valid_metric: NDCG@10
