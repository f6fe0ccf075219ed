"""Filters, selects and audits preference pairs."""
