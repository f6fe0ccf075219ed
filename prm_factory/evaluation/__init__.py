"""Measures step labels, judges and reward models."""
