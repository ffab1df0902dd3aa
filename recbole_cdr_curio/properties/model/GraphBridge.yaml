# Validation rows choose among each list, for each domain. Without any, the first value holds.
hops: [4, 1, 2, 3, 6]
hop_gain: [2.0, 1.0]
popularity_power: [0.6, -0.4, -0.2, 0.0, 0.2, 0.4, 0.8]
user_power: [0.5, 0.35, 0.7]
other_domain_weight: [1.0, 0.4]
history_power: [0.35]
affinity_power: [0.5]

max_exact_rows: 400000  # with more training rows, the filter is approximated; ~ never
