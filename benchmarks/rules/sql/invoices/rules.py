from holdtrue import previous, rule, source

invoices = source("invoices")


@rule
def numbers_have_no_gaps():
    return all(i.number - previous(i, per=("branch", "year"), order_by="number").number == 1 for i in invoices)
