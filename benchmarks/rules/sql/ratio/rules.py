from holdtrue import rule, source

offers = source("offers")


@rule
def at_most_double():
    return all(a.price / b.price <= 2 for a in offers for b in offers if a.product == b.product)
