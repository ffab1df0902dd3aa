# Do titles help TrendRank in the backtest? docs/results.md has the commands that make the data.
title: Titles
datasets:
  - {dataset: beauty-titles, label: January, settings: {calendar_split: {valid: "2013-11-01", test: "2014-01-01", end: "2014-03-01"}}}
  - {dataset: beauty-titles, label: March, settings: {calendar_split: {valid: "2014-01-01", test: "2014-03-01", end: "2014-05-01"}}}
  - {dataset: beauty-titles, label: May, settings: {calendar_split: {valid: "2014-03-01", test: "2014-05-01", end: "2014-07-01"}}}
columns: [NDCG@10]
percent: true
seeds: [2020, 2021, 2022, 2023, 2024]
reference: Which items have a title
settings: {valid_metric: NDCG@10}
jobs: 2
models:
  - {model: TrendRank, label: No titles, settings: {item_text: ~}}
  - {model: TrendRank, label: Which items have a title, settings: {data_path: control}}
  - {model: TrendRank, label: Titles}
