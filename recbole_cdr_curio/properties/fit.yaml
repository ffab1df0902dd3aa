# What `fit` tries beside best sellers, each up to so many training rows.
candidates:
  by_time: {TrendRank: ~, IFMF: 2000000}
  otherwise: {TrendRank: ~, GraphBridge: ~, IFMF: 2000000}
settings: {metrics: [NDCG, Hit], topk: [10], valid_metric: NDCG@10}
max_test_users: 50000  # in each domain
