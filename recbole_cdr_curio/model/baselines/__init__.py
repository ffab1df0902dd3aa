"""Six earlier cross-domain models, to compare with."""
