"""Sparse volumes."""
