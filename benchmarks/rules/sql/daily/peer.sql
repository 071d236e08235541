SELECT 'limit_by_day', count(*) FROM (
  SELECT 1 FROM read_csv('charges.csv', timestampformat = '%m/%d/%Y %I:%M:%S %p') GROUP BY card, paid::DATE HAVING sum(cents) > 420000
)
