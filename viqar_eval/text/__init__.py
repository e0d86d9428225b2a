"""Tokenisers, and texts as arrays of interned words."""
