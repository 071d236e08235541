from datetime import datetime

from holdtrue import rule, source

sales = source("sales", types={"sold": datetime})
tariffs = source("tariffs", types={"since": datetime, "until": datetime})


@rule
def sold_at_the_tariff():
    return all(s.price == t.price for s in sales for t in tariffs if t.sku == s.sku and t.since <= s.sold < t.until)
