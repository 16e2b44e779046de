-- What made the data folder beside this file, through psql, on the last version that wrote format 1.
-- Its password was "correct horse". Never make it again with a later version.
CREATE SCHEMA shop;
CREATE TABLE shop.stores (store_id int PRIMARY KEY NOT ENFORCED, city text NOT NULL, manager text DEFAULT 'nobody');
CREATE TABLE sales (day date, store_id int REFERENCES shop.stores NOT ENFORCED, buyer text, qty int, cost numeric(8,2), gone int);
COMMENT ON TABLE sales IS 'one row for each sale';
INSERT INTO shop.stores (store_id, city) VALUES (1, 'Oslo'), (2, 'Rome');
INSERT INTO sales VALUES
    ('2026-01-05', 1, 'ann', 1, 1.50, 0), ('2026-01-20', 2, 'bob', 2, NULL, 0),
    ('2026-02-01', 1, 'ann', 4, 4.25, 0), ('2026-02-02', 2, 'cy', 8, 8.00, 0), (NULL, 1, NULL, 16, 16.00, 0);
ALTER TABLE sales DROP COLUMN gone;
ALTER TABLE sales RENAME COLUMN cost TO price;
CREATE VIEW by_city AS
    SELECT city, sum(qty) AS qty, sum(price) AS price, count(DISTINCT buyer) AS buyers
    FROM sales JOIN shop.stores USING (store_id) GROUP BY city;
CREATE CUBE shop FROM sales f JOIN shop.stores s ON f.store_id = s.store_id
    DIMENSIONS (day, city)
    MEASURES (sum(qty), sum(price), count(DISTINCT buyer))
    AGGREGATION GROUP (INCLUDES (city))
    SEGMENT BY day;
BUILD CUBE shop;
-- Late rows, which no segment holds.
INSERT INTO sales VALUES ('2026-01-06', 1, 'dee', 32, 32.00), ('2026-01-07', 2, 'bob', 64, 64.00);
