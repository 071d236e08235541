SELECT 'sold_at_the_tariff', count(*) FROM 'sales.csv' s ASOF JOIN 'tariffs.csv' t ON t.sku = s.sku AND t.since <= s.sold
WHERE s.sold < t.until AND s.price <> t.price
