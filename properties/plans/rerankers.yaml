# Precision against diversity at top 5, for the re-rankers over IFMF. The curves cover the settings;
# the two single points show what a user gets who tunes nothing.
title: Re-rankers over IFMF
datasets: [ml-100k, ml-1m]
seeds: [2020]
settings:
  time_split: {history: 2/3, valid: 0.1}
  metrics: [Precision, ILS, InterListSimilarity, Newness, AD]
  topk: [5]
  valid_metric: Precision@5
reference: IFMF
precision_losses: [0, 0.01, 0.05]

models:
  - IFMF
  - {label: "adaptive, defaults", model: IFMF, settings: {rerank: {method: adaptive}}}
  - {label: "adaptive, no loss", model: IFMF, settings: {rerank: {method: adaptive, max_precision_loss: 0}}}

  - label: adaptive
    model: IFMF
    settings: {rerank: {method: adaptive}}
    sweep: &exposures {rerank.exposure: [0, 8, 32, 64, 128, 256]}
  - {label: recency, model: IFMF, settings: {rerank: {method: recency}}, sweep: *exposures}
  - label: mmr
    model: IFMF
    settings: {rerank: {method: mmr}}
    sweep: &greedy {rerank.beta: [0.1, 0.3, 0.5, 0.7, 0.9]}
  - {label: dpp, model: IFMF, settings: {rerank: {method: dpp}}, sweep: *greedy}
  - {label: random, model: IFMF, settings: {rerank: {method: random}}, sweep: {rerank.beta: [0.02, 0.05, 0.1, 0.3, 0.6]}}
