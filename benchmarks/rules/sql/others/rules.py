from statistics import mean

from holdtrue import rule, source

sales = source("sales")


@rule
def like_the_others():
    return all(r.cents <= 2.25 * mean(o.cents for o in sales if o.shop == r.shop and o.id != r.id) for r in sales)
