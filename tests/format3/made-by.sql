-- What a server of format 3 ran in `data`.
CREATE TABLE stores (store_id int PRIMARY KEY, city text);
CREATE TABLE sales (day date, store_id int, buyer text, qty int);
INSERT INTO stores VALUES (1, 'Oslo'), (2, 'Rome');
INSERT INTO sales VALUES ('2026-01-05', 1, 'ann', 1), ('2026-01-20', 2, 'bob', 2), ('2026-02-01', 1, 'ann', 4);
CREATE VIEW by_city AS SELECT city, sum(qty), count(DISTINCT buyer) FROM sales JOIN stores USING (store_id) GROUP BY 1;
CREATE CUBE shop FROM sales JOIN stores ON sales.store_id = stores.store_id DIMENSIONS (city)
    MEASURES (sum(qty), count(DISTINCT buyer)) SEGMENT BY day WITH (auto_refresh = 'off');
BUILD CUBE shop;
ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01';
