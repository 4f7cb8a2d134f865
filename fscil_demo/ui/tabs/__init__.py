"""A file for each tab of the page, and for each card of the first tab."""
