"""The recommenders, one to a file."""

import recbole  # noqa: F401  (installs the plugin, which imports this package's modules in order)
