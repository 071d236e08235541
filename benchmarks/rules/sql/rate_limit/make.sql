COPY (
  SELECT moment(i * 20000) AS time, '10.0.' || (host // 256) || '.' || (host % 256) AS address, pick(i, 3, 10) = 0 AS failed
  FROM (SELECT i, pick(i, 1, 1 + pick(i, 2, 30000)) AS host FROM range(rows(4000000)) AS t(i))
) TO 'logins.csv';
