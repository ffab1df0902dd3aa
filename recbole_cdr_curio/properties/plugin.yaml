# Defaults of the plugin's own keys. docs/configuration.md explains each.
domains: ~
cross_domain:
  split: overlap
  given_as: random
  cold_ratio: 0.2
  overlap_ratio: 1.0
  evaluate: target
  train_on: both
  drop_twins: false
  same_items: auto
  blend: ~
  seed: 2020
time_split: ~
calendar_split: ~
min_rating: ~
max_user_rows: auto
sampled_candidates: ~
max_valid_users: 10000
split_rules: 2
ils_field: ~
category_field: ~
user_link_file_path: ~
item_link_file_path: ~
item_text: ~
item_vectors: ~
import_columns: ~
