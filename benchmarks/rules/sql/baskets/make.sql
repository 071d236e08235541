COPY (
  SELECT *, list_sum([n.quantity * n.cents FOR n IN lines])::BIGINT + (pick(id, 5, 5000) = 0)::INT AS total
  FROM (
    SELECT i AS id, [
      {'sku': 'sku-' || pick(7 * i + j, 2, 5000), 'quantity': 1 + pick(7 * i + j, 3, 4), 'cents': pick(7 * i + j, 4, 5000)}
      FOR j IN range(1 + pick(i, 1, 5))
    ] AS lines
    FROM range(rows(2000000)) AS t(i)
  )
) TO 'orders.jsonl';
