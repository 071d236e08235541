COPY (
  SELECT moment(i * 5000 + step * (1 + pick(i, 1, 50000000) + 70000000 * (pick(i, 2, 20000) = 0)::INT)) AS time,
    md5(i::VARCHAR) AS job, ['started', 'finished'][step + 1] AS event
  FROM range(rows(1500000)) AS t(i), range(2) AS s(step) ORDER BY 1
) TO 'events.jsonl';
