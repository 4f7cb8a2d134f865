"""Measuring a method: the incremental protocol, comparisons, charts and the walkthrough's facts."""
