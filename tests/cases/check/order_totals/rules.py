from holdtrue import previous, rule, source

orders = source("orders")
lines = source("lines")


@rule
def total_is_sum_of_lines():
    return all(o.total == sum(n.quantity * n.price for n in lines if n.order == o.id) for o in orders)


@rule
def has_lines():
    return all(o.id in {n.order for n in lines} for o in orders)


@rule
def positions_have_no_gaps():
    return all(
        n.position == p.position + 1 for n in lines if (p := previous(n, per="order", order_by="position")) is not None
    )


@rule
def enough_orders():
    return len(orders) >= 50
