"""Metamodels and models, as EMF has them, and their files."""
