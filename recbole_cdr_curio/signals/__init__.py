"""Array mathematics of what sells now, and of what goes with a history."""
