"""Traces, ours and Daikon's, become columns of samples."""
