"""Collision detection, and contact forces."""
