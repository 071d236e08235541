from holdtrue import rule, source

charges = source("charges", date_order="mdy")


@rule
def limit_by_day():
    return all(
        sum(c.cents for c in charges if c.card == card and c.paid.date() == day) <= 420_000
        for card, day in {(c.card, c.paid.date()) for c in charges}
    )
