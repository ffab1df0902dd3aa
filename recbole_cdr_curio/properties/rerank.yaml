# The `rerank` block. A user's keys come first, then the method's own, then the common ones.
common:
  method: none
  candidates: 200
  beta: 0.1              # the weight of the method's signal; 0 keeps the base order
  exposure: 0            # an item loses this much for each unit of its share of all lists
  max_precision_loss: ~  # e.g. 0.01: choose the strength on validation rows
  alpha: 0.7             # novelty's share of the stimulus; the rest is conflict
  curve: wundt           # wundt | max: curiosity is the stimulus itself
  histogram: peak        # peak | sum: what is scaled to 1 before a curve is fitted
  min_history: 10        # a user with fewer stimuli borrows the population's curve
  window: 10
  decay: 0.1
  peers: 50
  neutral: ~             # the rating that takes no side; ~ is 3.5 on a scale from 1 to 5
  default_loss: ~        # unless you give `beta`, it is lowered to lose at most this share of precision
  # Unless you give `exposure`, adaptive lowers its own:
  gain_kept: 0.5         # to keep this share of the precision that it gains on validation rows,
  overlap_cut: 0.75      # or, with no such rows, to cut the overlap of lists by no more than this

methods:
  secm: {candidates: 50, beta: 0.7, alpha: 0.9, window: 3, default_loss: 0.1}
  adaptive: {beta: 1.0, exposure: 32}
  recency: {beta: 0.2}
  mmr: {beta: 0.5}
  dpp: {beta: 0.5}

# Unless you give the key, validation rows choose between its default and these.
alternatives:
  secm: {alpha: [1.0, 0.7], window: [10, 40]}

# What the data lacks changes these defaults.
without_ratings: {alpha: 1.0}
without_times: {decay: 0.0, window: 30}

# Where `adaptive` starts from; validation rows move them.
adaptive_weights:
  relevance: 1.0
  short_novelty: -0.2
  novelty: -0.2
  long_novelty: -0.2
  novelty_appetite: 0.2
  conflict_appetite: 0.1
