-- Every kind of measure, on the table of `orthant generate shop`.
CREATE TABLE stores AS SELECT n AS store_id, 'group ' || n % 40 AS chain FROM generate_series(1, 19000) AS s(n);
CREATE TABLE fees AS SELECT DISTINCT device, length(device) AS fee FROM events;

CREATE CUBE charts
FROM events e LEFT JOIN stores s ON e.store_id = s.store_id
DIMENSIONS (e.store_id, day, device, chain)
MEASURES (sum(impressions), sum(clicks), sum(orders), sum(revenue), max(revenue), bool_or(orders > 1))
AGGREGATION GROUP (INCLUDES (e.store_id, day, device, chain) MAX DIMENSIONS 2)
SEGMENT BY day;

CREATE CUBE sketches
FROM events
DIMENSIONS (day, device)
MEASURES (
  stddev(clicks), stddev(revenue::float8), count(DISTINCT user_id), count(DISTINCT (store_id, item_id)),
  approx_count_distinct(user_id), approx_percentile(revenue, 0.5), approx_top_n(store_id % 1000, clicks, 5))
SEGMENT BY day;
