"""Keeping what the panel draws on disk."""
