from holdtrue import minutes, rule, source

orders = source("orders", time="time")
payments = source("payments", time="time")


@rule
def paid_in_time():
    """An order is paid within ten minutes."""
    return all(any(p.order == o.id and o.time <= p.time <= o.time + minutes(10) for p in payments) for o in orders)
