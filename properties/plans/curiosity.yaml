# The four experiments of the CdRF paper. docs/curiosity-experiments.md has the findings.
# CdRF is IFMF with the secm re-ranker. Written so, all its variants share one trained model.
title: The curiosity experiments
config_files: [../paper/CdRF.yaml]
datasets:
  - {dataset: ml-100k, seeds: [2020, 2021, 2022]}
  - {dataset: ml-1m, seeds: [2020]}
reference: IFMF
columns: [Precision@5, ILS@5, InterListSimilarity@5, Newness@5, AD@5]

models:
  - {model: IFMF, settings: {topk: [5, 10, 30]}}
  - PopRec
  - label: SeCM
    model: IFMF
    settings: {rerank: {method: secm, beta: 1.0}, topk: [5, 10, 30]}
    sweep: {rerank.alpha: [0.0, 0.3, 0.5, 0.7, 1.0]}

  - label: Compound
    model: IFMF
    settings: {rerank: {method: secm}}
    sweep: &fine {rerank.beta: [0.1, 0.3, 0.5, 0.7, 1.0]}
  - label: Compound_max
    model: IFMF
    settings: {rerank: {method: secm, curve: max}}
    sweep: &coarse {rerank.beta: [0.3, 0.5, 1.0]}
  - {label: Novelty_only, model: IFMF, settings: {rerank: {method: secm, alpha: 1}}, sweep: *coarse}
  - {label: Novelty_max, model: IFMF, settings: {rerank: {method: secm, alpha: 1, curve: max}}, sweep: *coarse}
  - {label: Conflict_only, model: IFMF, settings: {rerank: {method: secm, alpha: 0}}, sweep: *coarse}
  - {label: Conflict_max, model: IFMF, settings: {rerank: {method: secm, alpha: 0, curve: max}}, sweep: *coarse}

  - {label: CBRS, model: IFMF, settings: {rerank: {method: cbrs}}, sweep: *fine}
  - {label: UC, model: IFMF, settings: {rerank: {method: uc}}, sweep: *fine}
  - {label: SC, model: RMF, settings: {rerank: {method: sc}}, sweep: {rerank.beta: [1.0]}}
  - {label: random, model: IFMF, settings: {rerank: {method: random}}, sweep: *fine}
  - {label: unpopular, model: IFMF, settings: {rerank: {method: unpopular}}, sweep: *fine}
  - {label: recency, model: IFMF, settings: {rerank: {method: recency}}, sweep: {rerank.beta: [1.0]}}

sections:
  - title: 1. The stimulus
    models: [IFMF, SeCM]
    columns: [Precision@5, Precision@30, ILS@5, InterListSimilarity@5, Newness@5, AD@5]
  - title: 2. Beta and the Wundt curve
    models: [IFMF, Compound, Compound_max, Novelty_only, Novelty_max, Conflict_only, Conflict_max]
  - title: 3. The competitors
    models: [Compound, IFMF, PopRec, CBRS, UC, SC, random, unpopular, recency]
    at: {rerank.beta: 1.0}
    reference: Compound
    columns: [Precision@5, Precision@10, ILS@5, InterListSimilarity@5, Newness@5, AD@5]
  - title: 4. Equal loss of precision
    models: [IFMF, Compound, CBRS, UC, random, unpopular]
    precision_losses: [0.03, 0.055, 0.1]  # on ML-1M, 5.5% is the paper's one point
