//! The cubes and queries for the generated data.

pub const CUBES: [&str; 4] = [
    "CREATE CUBE sales FROM events
  DIMENSIONS (store_id, day, item_id, device)
  MEASURES (sum(clicks), sum(orders), sum(revenue))
  AGGREGATION GROUP (INCLUDES (store_id, day, item_id) MANDATORY (store_id, day))
  AGGREGATION GROUP (INCLUDES (day, device))
  SEGMENT BY day
  WITH (base_cuboid = false)",
    "BUILD CUBE sales",
    "CREATE CUBE visitors FROM events
  DIMENSIONS (day, device)
  MEASURES (count(DISTINCT user_id))
  SEGMENT BY day",
    "BUILD CUBE visitors",
];

pub const QUERIES: [&str; 3] = [
    "SELECT date_trunc('month', day)::date AS month, sum(orders) AS orders, sum(revenue) AS revenue
  FROM events GROUP BY 1 ORDER BY 1",
    "SELECT item_id, sum(clicks) AS clicks, sum(revenue) AS revenue FROM events
  WHERE store_id = 42 AND day BETWEEN '2026-02-01' AND '2026-02-28'
  GROUP BY item_id ORDER BY revenue DESC, item_id LIMIT 3",
    "SELECT device, count(DISTINCT user_id) AS visitors FROM events
  WHERE day >= '2026-03-01' GROUP BY device ORDER BY device",
];
