"""Measures of recommendation lists."""

import recbole  # noqa: F401  (installs the plugin, which imports this package's modules in order)
