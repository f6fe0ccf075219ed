"""A run: its settings, its store, the work that fills the store, and the files written from it."""
