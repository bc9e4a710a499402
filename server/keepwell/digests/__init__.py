"""Digests: what was worth keeping from conversations and commits."""
