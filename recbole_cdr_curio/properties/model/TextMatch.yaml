content_neighbours: 40  # look-alikes with training rows, kept for each product
content_factors: 64     # singular vectors of the rows, which content learns to predict
content_holdout: 0.15   # share of the training items held out to weigh the signals
content_lists: 3000     # at most, ranked to weigh the signals; 0 gives the plain cosine
