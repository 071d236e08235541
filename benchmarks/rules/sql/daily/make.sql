COPY (
  SELECT strftime(moment(i * 200000), '%m/%d/%Y %I:%M:%S %p') AS paid, 'card-' || pick(i, 1, 20000) AS card, pick(i, 2, 20000) AS cents
  FROM range(rows(3000000)) AS t(i)
) TO 'charges.csv';
