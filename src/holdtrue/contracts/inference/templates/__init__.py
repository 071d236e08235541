"""The shapes of claims: Daikon's part."""
