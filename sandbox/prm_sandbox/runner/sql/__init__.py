"""Compares two SQL queries. A job imports `comparison` like any library, so a warm runner has it ready."""
