COPY (
  SELECT i AS id, CASE WHEN pick(i, 1, 30000) = 0 THEN ' User' || (i - 7) ELSE 'user' || i END || '@example.org' AS email,
    CASE WHEN pick(i, 3, 3) > 0 THEN '+44 ' || (7000000000 + i - 3 * (pick(i, 2, 30000) = 0)::INT) END AS phone
  FROM range(rows(3000000)) AS t(i)
) TO 'contacts.csv';
