"""The only code that patches RecBole. docs/architecture.md lists every patch."""

import recbole  # noqa: F401  (installs the plugin, which imports this package's modules in order)
