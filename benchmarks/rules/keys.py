"""A foreign key and a unique key, on the snapshot that workloads.py writes."""

from holdtrue import before, rule, source

customers = source("customers")
orders = source("orders")


@rule
def customer_exists():
    """An order names a known customer."""
    return all(any(c.id == o.customer for c in customers) for o in orders)


@rule
def unique_reference():
    """No two orders share a reference."""
    return all(a.reference != b.reference for a in orders for b in orders if before(a, b))
