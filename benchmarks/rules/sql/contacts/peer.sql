WITH contacts AS MATERIALIZED (SELECT id, lower(trim(email)) AS email, phone FROM 'contacts.csv')
SELECT 'no_duplicates', count(*) FROM (
  SELECT a.id, b.id FROM contacts a JOIN contacts b ON a.email = b.email AND a.id < b.id
  UNION SELECT a.id, b.id FROM contacts a JOIN contacts b ON a.phone = b.phone AND a.id < b.id
)
