-- What a server ran in this folder, with --allow-path ., to write a bundle of version 1.
CREATE TABLE stores (store_id int PRIMARY KEY, city text, manager text);
CREATE TABLE sales (day date, store_id int, buyer text, qty int, price numeric(8,2));
INSERT INTO stores VALUES (1, 'Oslo', 'ann'), (2, 'Rome', 'bob');
INSERT INTO sales VALUES ('2026-01-05', 1, 'cy', 1, 1.50), ('2026-01-20', 2, 'dee', 8, 8),
    ('2026-01-21', 1, 'eve', 2, NULL), ('2026-02-01', 1, 'cy', 4, 3.50);
CREATE CUBE shop FROM sales JOIN stores ON sales.store_id = stores.store_id DIMENSIONS (sales.store_id, city)
    DERIVED (manager) MEASURES (sum(qty), count(DISTINCT buyer), avg(price)) SEGMENT BY day;
BUILD CUBE shop;
EXPORT CUBE shop WHERE city = 'Oslo' TO 'bundle';
