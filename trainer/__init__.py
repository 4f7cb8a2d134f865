"""Makes base models from class folders, and benchmarks them."""
