"""The values that every package shares: rows, domains, the split, a query, settings and errors."""
