from holdtrue import rule, source

ledger = source("ledger")


@rule
def never_overdrawn():
    return all(sum(o.amount for o in ledger if o.account == r.account and o.entry <= r.entry) >= 0 for r in ledger)
