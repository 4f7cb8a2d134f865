"""The incremental benchmark and its reports."""
