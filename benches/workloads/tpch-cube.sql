-- Cubes for TPC-H. Each group is the one cuboid that the queries named above it need.
CREATE CUBE pricing
FROM lineitem
DIMENSIONS (l_returnflag, l_linestatus, l_shipdate)
MEASURES (
  sum(l_quantity), sum(l_extendedprice), sum(l_discount), sum(l_extendedprice * (1 - l_discount)),
  sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)))
-- Q1
AGGREGATION GROUP (INCLUDES (l_shipdate) MANDATORY (l_shipdate));

CREATE CUBE revenue
FROM lineitem
  JOIN orders      ON l_orderkey = o_orderkey
  JOIN customer    ON o_custkey = c_custkey
  JOIN nation cn   ON c_nationkey = cn.n_nationkey
  JOIN region cr   ON cn.n_regionkey = cr.r_regionkey
  JOIN supplier    ON l_suppkey = s_suppkey
  JOIN nation sn   ON s_nationkey = sn.n_nationkey
  JOIN region sr   ON sn.n_regionkey = sr.r_regionkey
  JOIN part        ON l_partkey = p_partkey
DIMENSIONS (
  c_mktsegment, l_returnflag, sr.r_name AS seller_region, c_nationkey = s_nationkey AS domestic,
  date_trunc('month', l_shipdate) AS shipped, p_type, cr.r_name AS buyer_region, o_orderdate,
  l_shipdate, sn.n_name AS seller, cn.n_name AS buyer, l_shipinstruct, l_shipmode, p_brand,
  p_container, p_size, l_quantity, l_orderkey, o_shippriority, o_custkey, l_suppkey)
MEASURES (sum(l_extendedprice * (1 - l_discount)))
-- Q3
AGGREGATION GROUP (
  INCLUDES (c_mktsegment, o_orderdate, l_shipdate, l_orderkey, o_shippriority)
  JOINT (c_mktsegment, o_orderdate, l_shipdate, l_orderkey, o_shippriority))
-- Q5
AGGREGATION GROUP (
  INCLUDES (seller_region, domestic, o_orderdate, seller)
  JOINT (seller_region, domestic, o_orderdate, seller))
-- Q7
AGGREGATION GROUP (INCLUDES (shipped, seller, buyer) JOINT (shipped, seller, buyer))
-- Q8
AGGREGATION GROUP (
  INCLUDES (p_type, buyer_region, o_orderdate, seller)
  JOINT (p_type, buyer_region, o_orderdate, seller))
-- Q10
AGGREGATION GROUP (
  INCLUDES (l_returnflag, o_orderdate, o_custkey) JOINT (l_returnflag, o_orderdate, o_custkey))
-- Q14
AGGREGATION GROUP (INCLUDES (shipped, p_type) JOINT (shipped, p_type))
-- Q15
AGGREGATION GROUP (INCLUDES (shipped, l_suppkey) JOINT (shipped, l_suppkey))
-- Q19
AGGREGATION GROUP (
  INCLUDES (l_shipinstruct, l_shipmode, p_brand, p_container, p_size, l_quantity)
  JOINT (l_shipinstruct, l_shipmode, p_brand, p_container, p_size, l_quantity))
WITH (base_cuboid = false);

CREATE CUBE quantities
FROM lineitem
DIMENSIONS (
  date_trunc('year', l_shipdate) AS shipped, l_partkey, l_suppkey, l_orderkey, l_discount, l_quantity)
MEASURES (sum(l_quantity), sum(l_extendedprice * l_discount))
-- Q6
AGGREGATION GROUP (INCLUDES (shipped, l_discount, l_quantity) JOINT (shipped, l_discount, l_quantity))
-- Q17 and Q18
AGGREGATION GROUP (INCLUDES (l_partkey, l_orderkey) MAX DIMENSIONS 1)
-- Q20
AGGREGATION GROUP (INCLUDES (shipped, l_partkey, l_suppkey) JOINT (shipped, l_partkey, l_suppkey))
WITH (base_cuboid = false);

-- Q9
CREATE CUBE profit
FROM lineitem
  JOIN orders   ON l_orderkey = o_orderkey
  JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey
  JOIN supplier ON l_suppkey = s_suppkey
  JOIN nation   ON s_nationkey = n_nationkey
  JOIN part     ON l_partkey = p_partkey
DIMENSIONS (p_name, n_name, extract(year FROM o_orderdate))
MEASURES (sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity))
AGGREGATION GROUP (INCLUDES (n_name));

-- Q11
CREATE CUBE stock
FROM partsupp
  JOIN supplier ON ps_suppkey = s_suppkey
  JOIN nation   ON s_nationkey = n_nationkey
DIMENSIONS (n_name, ps_partkey)
MEASURES (sum(ps_supplycost * ps_availqty))
AGGREGATION GROUP (INCLUDES (n_name));

-- Q12
CREATE CUBE delivery
FROM lineitem JOIN orders ON l_orderkey = o_orderkey
DIMENSIONS (
  l_shipmode, date_trunc('year', l_receiptdate), l_commitdate < l_receiptdate,
  l_shipdate < l_commitdate, o_orderpriority)
MEASURES (count(*))
AGGREGATION GROUP (INCLUDES (l_shipmode));
