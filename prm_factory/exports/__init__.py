"""Writes stored runs in the formats that trainers read."""
