# NDCG@10 on validation rows: 0.4694, against 0.4694 untuned. Trials: 3 finished, 0 failed.
model: IFMF
dataset: reviews
cross_domain.seed: 2020
embedding_size: 4
