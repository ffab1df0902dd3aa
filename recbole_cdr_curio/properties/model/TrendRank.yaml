n_candidates: 200      # items ranked for each user and domain
n_neighbours: 50       # kept for each item; twice as many similar users are asked
n_factors: 64          # singular vectors
n_backtests: 8         # earlier cuts to learn from; fewer above 250,000 rows
training_lists: 24000  # the most (user, domain) lists drawn from all backtests together
ranker_steps: 250
