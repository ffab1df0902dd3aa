"""Data sets: importing them, the published ones, splitters, and the audit."""
