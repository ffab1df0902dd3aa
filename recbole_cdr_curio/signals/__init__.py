"""Trends, neighbours and text. `Snapshot.signals`, in snapshot.py, lists what TrendRank reads."""
