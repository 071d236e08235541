SELECT 'lines_add_up', count(*) FROM 'orders.jsonl' WHERE total <> list_sum([n.quantity * n.cents FOR n IN lines])
