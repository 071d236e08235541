"""Turns each claim about the target model into a first-order formula about the source model alone."""
