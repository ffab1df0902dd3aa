"""From a query to a list: score, blend, mask, fall back, re-rank. It knows nothing of RecBole."""
