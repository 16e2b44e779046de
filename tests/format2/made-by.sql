-- What a server of format 2 ran in this folder, with --allow-path lake. Through /proc/self/cwd, the
-- locations lead to whichever copy of the folder a server runs in.
COPY (SELECT 1 AS store_id, 2.50 AS amount) TO '/proc/self/cwd/lake/sales.parquet';
COPY (SELECT 1 AS store_id, 'Oslo' AS city) TO '/proc/self/cwd/lake/stores.csv' WITH (HEADER, DELIMITER ';');
CREATE EXTERNAL TABLE sales STORED AS PARQUET LOCATION '/proc/self/cwd/lake/sales.parquet';
CREATE EXTERNAL TABLE stores STORED AS CSV LOCATION '/proc/self/cwd/lake/stores.csv'
    WITH (delimiter = ';', refresh = 'manual');
