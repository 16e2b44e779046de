-- Reports of a marketplace. Each {name} stands for a literal that is drawn afresh.

-- trend
select day, sum(impressions), sum(clicks), sum(orders), sum(revenue)
from events
where store_id = {store} and day >= DATE '2026-01-01' + {offset} and day < DATE '2026-01-31' + {offset}
group by day
order by day;

-- top items
select item_id, sum(impressions), sum(clicks), sum(orders), sum(revenue) as total
from events
where store_id = {store} and day >= DATE '2026-01-01' + {offset} and day < DATE '2026-01-31' + {offset}
group by item_id
order by total desc, item_id
limit 20;

-- visitors
select device, count(distinct user_id)
from events
where day >= DATE '2026-01-01' + {offset} and day < DATE '2026-02-01' + {offset}
group by device
order by device;
