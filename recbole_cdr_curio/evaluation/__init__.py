"""Held-out rows in batches, and the figures that a pipeline's lists earn on them."""

import recbole  # noqa: F401  (installs the plugin, which imports this package's modules in order)
