# GraphBridge's approximation beside the exact walk. Each chooses its own settings on validation
# rows. dataset/README.md says how to get the data sets.
title: GraphBridge, exact and approximate
datasets: [game-video-cold, sport-phone-overlap, amazon3]
columns: [NDCG@10]
percent: true
settings: {metrics: [NDCG], topk: [10], valid_metric: NDCG@10}
reference: exact
models:
  - {model: GraphBridge, label: exact, settings: {max_exact_rows: ~}}
  - {model: GraphBridge, label: approximate, settings: {max_exact_rows: 0}}
