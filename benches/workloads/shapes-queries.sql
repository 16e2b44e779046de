-- One query for each shape and measure. Each {name} stands for a literal that is drawn afresh.

-- weeks
select date_trunc('week', day), sum(revenue) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- to_char
select to_char(day, 'YYYY-MM'), avg(revenue) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- bound from now()
select device, count(*) from events where day < now() + interval '100 years' group by 1 order by 1;

-- DISTINCT
select distinct upper(device) from events where day >= DATE '2026-01-01' + {offset} order by 1;

-- aggregates of dimensions
select count(distinct store_id), sum(store_id), min(day), sum(1) from events where day >= DATE '2026-01-01' + {offset};

-- FILTER and CASE
select day, sum(clicks) filter (where device < 'm'), sum(case when device > 'm' then revenue else 0.0 end)
from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- linear combination
select device, sum(impressions - 2 * clicks) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- ROLLUP
select day, device, sum(orders) from events where day >= DATE '2026-01-01' + {offset} group by rollup (day, device) order by 1, 2;

-- window
select day, sum(sum(revenue)) over (order by day) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- union
select device, sum(clicks) from events where day >= DATE '2026-01-01' + {offset} group by 1
union all select 'store', sum(clicks) from events where store_id = {store} order by 1;

-- lookup
select chain, sum(revenue) from events join stores using (store_id) where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- table outside the cube
select day, sum(orders * fee::bigint) from events join fees using (device) where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- top N
select day, e.store_id, sum(revenue)
from events e join (select store_id from events group by 1 order by sum(revenue) desc limit 5) t using (store_id)
where day >= DATE '2026-01-01' + {offset} group by 1, 2 order by 1, 2;

-- level of detail
select device, avg(total)
from events join (select store_id, sum(orders) as total from events where day >= DATE '2026-01-01' + {offset} group by 1) t using (store_id)
group by 1 order by 1;

-- every member
select s.store_id, count(clicks) from stores s left join events e on e.store_id = s.store_id and device < 'm'
where s.store_id <= {store} group by 1 order by 1;

-- max and bool_or
select device, max(revenue), bool_or(orders > 1) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- stddev
select device, stddev(clicks), round(stddev(revenue::float8)::numeric, 4) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- count(DISTINCT)
select device, count(distinct user_id) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- count(DISTINCT) of two columns
select device, count(distinct (store_id, item_id)) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- approx_count_distinct
select device, approx_count_distinct(user_id) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- approx_percentile
select device, approx_percentile(revenue, 0.99) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;

-- approx_top_n
select device, approx_top_n(store_id % 1000, clicks, 5) from events where day >= DATE '2026-01-01' + {offset} group by 1 order by 1;
