# The backtest. dataset/README.md has the commands that import `beauty-electronics`.
title: Backtest
datasets: [beauty-electronics]
columns: [NDCG@10, Hit@10]
percent: true
reference: RecentPop
settings:
  calendar_split: {valid: "2014-03-01", test: "2014-05-01", end: "2014-07-01"}
  valid_metric: NDCG@10
models:
  - RecentPop
  - PopRec
  - TrendRank
  - {model: IFMF, settings: {embedding_size: 64}, tune: {confidence_scale: [1, 5, 30], regularization: [10, 60]}}
  - GraphBridge
  - CDRIB
  - {model: CDRIB, label: CDRIB + blend, settings: {cross_domain.blend: auto}}
  - DisenCDR
  - model: SASRec
    settings: {n_layers: 1, inner_size: 128, hidden_dropout_prob: 0.2, learning_rate: 0.005, train_batch_size: 1024, epochs: 20, stopping_step: 2}
    tune: {MAX_ITEM_LIST_LENGTH: [5, 15]}
