"""The one reader of labelled photos. ``reader.py`` chooses among the layouts that the other files know."""
