"""A package, so that a library which installs a `benchmarks` of its own cannot hide this one."""
