-- The 13 queries of the Star Schema Benchmark. Each {name} stands for a literal that is drawn afresh.

-- Q1.1
select sum(lo_extendedprice * lo_discount) as total
from lineorder, dates
where lo_orderdate = d_datekey and d_year = {year} and lo_discount between {discount_low} and {discount_high} and lo_quantity < {quantity_limit};

-- Q1.2
select sum(lo_extendedprice * lo_discount) as total
from lineorder, dates
where lo_orderdate = d_datekey and d_yearmonthnum = {month_number} and lo_discount between {discount_low} and {discount_high} and lo_quantity between {quantity_low} and {quantity_high};

-- Q1.3
select sum(lo_extendedprice * lo_discount) as total
from lineorder, dates
where lo_orderdate = d_datekey and d_weeknuminyear = {week} and d_year = {year} and lo_discount between {discount_low} and {discount_high} and lo_quantity between {quantity_low} and {quantity_high};

-- Q2.1
select d_year, p_brand1, sum(lo_revenue) as total
from lineorder, dates, part, supplier
where lo_orderdate = d_datekey and lo_partkey = p_partkey and lo_suppkey = s_suppkey and p_category = {category} and s_region = {region}
group by d_year, p_brand1
order by d_year, p_brand1;

-- Q2.2
select d_year, p_brand1, sum(lo_revenue) as total
from lineorder, dates, part, supplier
where lo_orderdate = d_datekey and lo_partkey = p_partkey and lo_suppkey = s_suppkey and p_brand1 between {brand_low} and {brand_high} and s_region = {region}
group by d_year, p_brand1
order by d_year, p_brand1;

-- Q2.3
select d_year, p_brand1, sum(lo_revenue) as total
from lineorder, dates, part, supplier
where lo_orderdate = d_datekey and lo_partkey = p_partkey and lo_suppkey = s_suppkey and p_brand1 = {brand} and s_region = {region}
group by d_year, p_brand1
order by d_year, p_brand1;

-- Q3.1
select c_nation, s_nation, d_year, sum(lo_revenue) as total
from lineorder, customer, supplier, dates
where lo_custkey = c_custkey and lo_suppkey = s_suppkey and lo_orderdate = d_datekey and c_region = {region} and s_region = {region} and d_year >= 1992 and d_year <= 1997
group by c_nation, s_nation, d_year
order by d_year, total desc;

-- Q3.2
select c_city, s_city, d_year, sum(lo_revenue) as total
from lineorder, customer, supplier, dates
where lo_custkey = c_custkey and lo_suppkey = s_suppkey and lo_orderdate = d_datekey and c_nation = {nation} and s_nation = {nation} and d_year >= 1992 and d_year <= 1997
group by c_city, s_city, d_year
order by d_year, total desc;

-- Q3.3
select c_city, s_city, d_year, sum(lo_revenue) as total
from lineorder, customer, supplier, dates
where lo_custkey = c_custkey and lo_suppkey = s_suppkey and lo_orderdate = d_datekey and (c_city = {city} or c_city = {other_city}) and (s_city = {city} or s_city = {other_city}) and d_year >= 1992 and d_year <= 1997
group by c_city, s_city, d_year
order by d_year, total desc;

-- Q3.4
select c_city, s_city, d_year, sum(lo_revenue) as total
from lineorder, customer, supplier, dates
where lo_custkey = c_custkey and lo_suppkey = s_suppkey and lo_orderdate = d_datekey and (c_city = {city} or c_city = {other_city}) and (s_city = {city} or s_city = {other_city}) and d_yearmonth = {month_name}
group by c_city, s_city, d_year
order by d_year, total desc;

-- Q4.1
select d_year, c_nation, sum(lo_revenue - lo_supplycost) as total
from lineorder, dates, customer, supplier, part
where lo_orderdate = d_datekey and lo_custkey = c_custkey and lo_suppkey = s_suppkey and lo_partkey = p_partkey and c_region = {region} and s_region = {region} and (p_mfgr = {maker} or p_mfgr = {other_maker})
group by d_year, c_nation
order by d_year, c_nation;

-- Q4.2
select d_year, s_nation, p_category, sum(lo_revenue - lo_supplycost) as total
from lineorder, dates, customer, supplier, part
where lo_orderdate = d_datekey and lo_custkey = c_custkey and lo_suppkey = s_suppkey and lo_partkey = p_partkey and c_region = {region} and s_region = {region} and (d_year = {year} or d_year = {next_year}) and (p_mfgr = {maker} or p_mfgr = {other_maker})
group by d_year, s_nation, p_category
order by d_year, s_nation, p_category;

-- Q4.3
select d_year, s_city, p_brand1, sum(lo_revenue - lo_supplycost) as total
from lineorder, dates, customer, supplier, part
where lo_orderdate = d_datekey and lo_custkey = c_custkey and lo_suppkey = s_suppkey and lo_partkey = p_partkey and c_region = {region} and s_nation = {nation} and (d_year = {year} or d_year = {next_year}) and p_category = {category}
group by d_year, s_city, p_brand1
order by d_year, s_city, p_brand1;
