# Do two small markets gain from two large ones? dataset/README.md has the commands that import them.
# So few lists need several draws of the candidates; docs/results.md gives their mean.
title: Shared products
datasets: [markets, jp-alone, in-alone]
columns: [NDCG@10]
percent: true
settings: {sampled_candidates: 99, valid_metric: NDCG@10}
sweep: {cross_domain.seed: [1, 2, 3, 4, 5]}
jobs: 2
models:
  - PopRec
  - TrendRank
  - GraphBridge
  - IFMF
