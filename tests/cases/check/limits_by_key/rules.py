from holdtrue import rule, source

recent = source("charges", time="time").window("30m")


@rule
def each_card_within_limit():
    return all(sum(c.amount for c in recent if c.card == card) <= 600 for card in {c.card for c in recent})


@rule
def no_flood():
    return len(recent) <= 18


@rule
def no_charge_dwarfs_the_rest():
    return all(
        a.amount <= 2 * max((c.amount for c in recent if c.card == a.card and c != a), default=1000) for a in recent
    )
