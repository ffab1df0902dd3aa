# The defaults of `adaptive`, on other data and over other models. dataset/README.md says how to
# import the data sets.
title: The adaptive re-ranker elsewhere
datasets: [ciao, beauty-electronics, ml-100k]
settings:
  time_split: {history: 2/3, valid: 0.1}
  metrics: [Precision, ILS, InterListSimilarity, AD]
  topk: [5]
  valid_metric: Precision@5
  metric_decimal_place: 6
sweep: {rerank.method: [none, adaptive]}
models:
  - IFMF
  - {model: BPR, datasets: [ml-100k], settings: &quick {train_batch_size: 8192, learning_rate: 0.01}}
  - {model: LightGCN, datasets: [ml-100k], settings: *quick}
