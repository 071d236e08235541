from holdtrue import before, rule, source

addresses = source("addresses")


@rule
def one_city():
    """A zip code gives one city."""
    return all(a.city == b.city for a in addresses for b in addresses if a.zip == b.zip and before(a, b))
