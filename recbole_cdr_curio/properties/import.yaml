# What "data import" writes in a data set's YAML.
one_domain:
  cross_domain: {seed: 2020}
  valid_metric: NDCG@10
several_domains:
  cross_domain: {evaluate: both}
  valid_metric: NDCG@10
calendar_split: {valid: 0.1, test: 0.1}
