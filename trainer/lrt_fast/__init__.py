"""``lrt-fast``, the default method."""
