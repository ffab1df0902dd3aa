# The protocol of Xu, Mo, Cai and Min (TKDE 2021) for films. For books the paper takes
# history: 4/5 and alpha: 0.3.
time_split: {history: 2/3, valid: 0}
eval_args: {mode: full}
metrics: [Precision, ILS, InterListSimilarity, Newness, AD]
topk: [5, 10]
valid_metric: Precision@5
rerank:
  alpha: 0.7
  candidates: 30  # not stated: inferred from the paper's figures for SeCM alone
  beta: 0.5       # not stated: what costs its one point of precision on ML-1M
  window: 10      # not stated
