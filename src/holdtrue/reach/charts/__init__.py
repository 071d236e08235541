"""Statecharts: what they are made of, how they take a step, and how they unfold into a graph of configurations."""
