from holdtrue import rule, source

orders = source("orders", time="time")
last_hour = orders.window("1h")


@rule
def card_limit():
    """A card spends at most 100 in an hour."""
    return all(sum(o.total for o in last_hour if o.card == card) <= 100 for card in {o.card for o in last_hour})
