datasets: [shop]
seeds: [1, 2]
jobs: 0
columns: [Hit@10, NDCG@10]
models:
  - PopRec
  - {model: IFMF, settings: {embedding_size: 4}, tune: {regularization: [1, 10]}}
