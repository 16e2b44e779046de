-- What Tableau asks while it connects, probes for features and charts, after its connector SDK.
SET DATESTYLE = 'ISO';
SHOW transaction_isolation;
SELECT "SUBCOL" AS "COL" FROM (SELECT 1 AS "SUBCOL") "SUBQUERY" GROUP BY 1;
DROP TABLE IF EXISTS "#Tableau_1_Connect";
CREATE LOCAL TEMPORARY TABLE "#Tableau_1_Connect" ("COL" INTEGER) ON COMMIT PRESERVE ROWS;
DROP TABLE "#Tableau_1_Connect";
SELECT * INTO TEMPORARY TABLE "#Tableau_2_Connect" FROM (SELECT 1 AS COL) AS CHECKTEMP LIMIT 1;
DROP TABLE "#Tableau_2_Connect";
SELECT * FROM "public"."sales" "sales" WHERE (0 = 1);
SELECT TO_CHAR(CAST((DATE '2026-03-01') AS TIMESTAMP), 'YYYY Q FMMonth FMDDD FMDD FMDay') AS "names", E'a\\b' AS "escaped",
  TO_CHAR((TIMESTAMP '2026-03-01 09:05:07.250'), 'FMHH24 FMMI FMSS') AS "clock";
SELECT CAST("sales"."channel" AS TEXT) AS "channel" FROM "public"."sales" "sales" GROUP BY 1 ORDER BY 1 ASC NULLS FIRST;
CREATE LOCAL TEMPORARY TABLE "#Tableau_3_Filter" ("X_channel" TEXT) ON COMMIT PRESERVE ROWS;
INSERT INTO "#Tableau_3_Filter" ("X_channel") VALUES ('web'), ('shop');
SELECT CAST(TRUNC(EXTRACT(YEAR FROM "sales"."sold_at")) AS INTEGER) AS "yr:sold_at:ok", SUM(1) AS "cnt:ok",
  DATE_TRUNC('MONTH', CAST("sales"."sold_at" AS TIMESTAMP)) AS "tmn:sold_at:ok", SUM("sales"."amount") AS "sum:amount:ok"
FROM "public"."sales" "sales"
  INNER JOIN "public"."stores" "stores" ON ("sales"."store_id" = "stores"."id")
  INNER JOIN "#Tableau_3_Filter" "Filter_1" ON ("sales"."channel" = "Filter_1"."X_channel")
GROUP BY 1, 3 HAVING (COUNT(1) > 0) ORDER BY 3;
SELECT "sales"."channel" AS "channel", SUM("sales"."qty") AS "sum:qty:ok"
FROM "public"."sales" "sales"
  INNER JOIN (
    SELECT "sales"."store_id" AS "store_id", SUM("sales"."amount") AS "$__alias__0"
    FROM "public"."sales" "sales" GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 ASC NULLS FIRST LIMIT 2
  ) "t0" ON ("sales"."store_id" IS NOT DISTINCT FROM "t0"."store_id")
GROUP BY 1 ORDER BY 1
