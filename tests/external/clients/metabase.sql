-- What Metabase asks while it connects, syncs and charts, after its PostgreSQL driver.
SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;
SET SESSION TIMEZONE TO 'Europe/Paris';
show timezone;
SELECT 1;
SELECT nspname, typname FROM pg_type ty JOIN pg_namespace ns ON ns.oid = ty.typnamespace
WHERE ty.oid IN (SELECT DISTINCT enumtypid FROM pg_enum);
SELECT ns.nspname, rel.relname, CASE rel.relkind WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' ELSE NULL END AS "type",
  note.description, NULLIF(stat.n_live_tup, 0) IS NULL OR stat.n_live_tup > 0 AS "is_estimate"
FROM pg_catalog.pg_class AS rel
INNER JOIN pg_catalog.pg_namespace AS ns ON rel.relnamespace = ns.oid
LEFT JOIN pg_catalog.pg_description AS note
  ON rel.oid = note.objoid AND note.objsubid = 0 AND note.classoid = 'pg_class'::regclass
LEFT JOIN pg_stat_user_tables AS stat ON ns.nspname = stat.schemaname AND rel.relname = stat.relname
WHERE ns.nspname !~ '^pg_' AND ns.nspname IN ('public') AND rel.relkind in ('r', 'p', 'v', 'f', 'm')
ORDER BY "type", 1, 2;
WITH listed AS (
  SELECT schemaname, tablename FROM pg_catalog.pg_tables
  UNION SELECT schemaname, viewname FROM pg_catalog.pg_views
  UNION SELECT schemaname, matviewname FROM pg_catalog.pg_matviews)
SELECT NULL AS role, tablename,
  pg_catalog.has_any_column_privilege(current_user, '"' || schemaname || '"."' || tablename || '"', 'select'),
  pg_catalog.has_table_privilege(current_user, '"' || schemaname || '"."' || tablename || '"', 'delete')
FROM listed WHERE schemaname = 'public' AND pg_catalog.has_schema_privilege(current_user, schemaname, 'usage')
ORDER BY 2;
SELECT col.table_name AS "table", col.column_name, FORMAT('%s', col.udt_name), col.ordinal_position - 1 AS "place",
  keyed.column_name IS NOT NULL AS "pk?",
  COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST(col.table_schema AS TEXT), CAST(col.table_name AS TEXT)) AS REGCLASS) AS OID),
    col.ordinal_position),
  column_default, is_nullable = 'NO' AND NOT (column_default LIKE '%nextval(%' OR is_identity <> 'NO'),
  is_generated = 'ALWAYS'
FROM information_schema.columns AS col
LEFT JOIN (
  SELECT con.table_schema, con.table_name, used.column_name
  FROM information_schema.table_constraints AS con
  INNER JOIN information_schema.key_column_usage AS used USING (constraint_name, table_schema, table_name)
  WHERE con.constraint_type = 'PRIMARY KEY') AS keyed
  ON col.table_schema = keyed.table_schema AND col.table_name = keyed.table_name AND col.column_name = keyed.column_name
WHERE col.table_schema !~ '^information_schema|pg_' AND col.table_schema IN ('public')
UNION ALL
SELECT rel.relname, att.attname, FORMAT('%s', ty.typname), att.attnum - 1, FALSE, COL_DESCRIPTION(rel.oid, att.attnum),
  NULL, FALSE, FALSE
FROM pg_catalog.pg_class AS rel
INNER JOIN pg_catalog.pg_attribute AS att ON att.attrelid = rel.oid
INNER JOIN pg_catalog.pg_type AS ty ON ty.oid = att.atttypid
WHERE rel.relkind = 'm' AND att.attnum >= 1
ORDER BY "table", "place";
SELECT own.relname, own_column.attname, other.relname, other_column.attname
FROM pg_constraint AS con
INNER JOIN pg_class AS own ON con.conrelid = own.oid
INNER JOIN pg_attribute AS own_column ON con.conrelid = own_column.attrelid
INNER JOIN pg_class AS other ON con.confrelid = other.oid
INNER JOIN pg_attribute AS other_column ON con.confrelid = other_column.attrelid
WHERE con.contype = 'f'::char AND own_column.attnum = ANY(con.conkey) AND other_column.attnum = ANY(con.confkey);
SELECT TRUE AS "_" FROM "public"."sales" WHERE 1 <> 1 LIMIT 0;
SELECT SUBSTRING("channel", 1, 1234), "big" FROM "public"."sales" TABLESAMPLE SYSTEM (100) ORDER BY 2 LIMIT 5;
SELECT "public"."sales"."channel" AS "channel" FROM "public"."sales"
GROUP BY "public"."sales"."channel" ORDER BY "public"."sales"."channel" ASC LIMIT 1000;
SELECT CAST(DATE_TRUNC('month', "public"."sales"."day") AS date) AS "day", "stores__via__store_id"."name" AS "store",
  SUM("public"."sales"."amount") AS "sum", SUM(COUNT(*)) OVER (ORDER BY CAST(DATE_TRUNC('month', "public"."sales"."day") AS date))
FROM "public"."sales"
LEFT JOIN "public"."stores" AS "stores__via__store_id" ON "public"."sales"."store_id" = "stores__via__store_id"."id"
WHERE "public"."sales"."day" >= DATE_TRUNC('month', (NOW() + INTERVAL '-100 year'))
  AND ("public"."sales"."channel" <> 'web' OR "public"."sales"."channel" IS NULL)
GROUP BY CAST(DATE_TRUNC('month', "public"."sales"."day") AS date), "stores__via__store_id"."name"
ORDER BY 1 ASC, 2 ASC
