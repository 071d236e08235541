from holdtrue import minutes, rule, source

orders = source("orders", time="time")
payments = source("payments", time="time")


@rule
def first_payment():
    return all(any(p.order == o.id and o.time <= p.time <= o.time + minutes(10) for p in payments) for o in orders)


@rule
def paid_in_full():
    return all(
        sum(p.amount for p in payments if p.order == o.id and p.time - o.time <= minutes(10)) >= o.total for o in orders
    )


@rule
def paid_when_due():
    return all(any(p.order == o.id for p in payments if p.time < o.due) for o in orders)
