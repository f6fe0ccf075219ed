"""Engines: a token prefix and seeds in, completions out."""
