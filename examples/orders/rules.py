from holdtrue import rule, source

orders = source("orders", time="time")
payments = source("payments", time="time")
due = orders.window("1m", after="10m")
recent = payments.window("15m")


@rule
def paid_in_time():
    """An order is paid in full within ten minutes."""
    return all(any(p.order == o.id and p.amount >= o.total for p in recent) for o in due)
