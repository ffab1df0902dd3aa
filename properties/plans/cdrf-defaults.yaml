# CdRF's defaults, beside a random order of as many candidates. dataset/README.md says
# how to import Ciao.
title: CdRF's defaults against the random control
datasets:
  - {dataset: ml-100k, seeds: [2020, 2021, 2022]}
  - {dataset: ml-1m, seeds: [2020]}
  - {dataset: ciao, seeds: [2020]}
settings:
  time_split: {history: 2/3, valid: 0.1}
  metrics: [Precision, ILS, InterListSimilarity, Newness, AD]
  topk: [10]
  valid_metric: Precision@10
  metric_decimal_place: 6
reference: IFMF
precision_losses: [0.0085, 0.04, 0.06]  # what CdRF loses on each

models:
  - IFMF
  - {label: CdRF, model: IFMF, settings: {rerank: {method: secm}}}
  - label: random
    model: IFMF
    settings: {rerank: {method: random, candidates: 50}}
    sweep: {rerank.beta: [0.1, 0.2, 0.3, 0.5, 0.7, 1.0]}
