from holdtrue import rule, source

orders = source("orders")


@rule
def lines_add_up():
    return all(o.total == sum(n.quantity * n.cents for n in o.lines) for o in orders)
