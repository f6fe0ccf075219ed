"""Trains reward models on step labels or pairs, and scores solutions with them."""
