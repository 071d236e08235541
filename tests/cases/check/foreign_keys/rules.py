"""A snapshot of two tables. Customer numbers have leading zeros."""

from holdtrue import rule, source

customers = source("customers")
invoices = source("invoices")


@rule
def customer_exists():
    """An invoice names a known customer."""
    return all(any(c.number == i.customer for c in customers) for i in invoices)


@rule
def within_credit():
    """No invoice exceeds the credit limit of its customer."""
    return all(i.total <= c["Credit Limit"] for i in invoices for c in customers if c.number == i.customer)
