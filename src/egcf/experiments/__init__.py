"""Judging models on held-out rows."""
