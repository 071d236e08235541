"""Keys of a user table."""

from holdtrue import before, rule, source

users = source("users")


@rule
def unique_email():
    """No two users share an address, whatever its case."""
    return all(a.email.strip().lower() != b.email.strip().lower() for a in users for b in users if before(a, b))


@rule
def unique_badge():
    """No two users share a badge."""
    return all(a == b for a in users for b in users if a.badge == b.badge)
