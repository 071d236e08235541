"""Samples become contracts."""
