-- Reports over three years of sales. Each {name} stands for a literal that is drawn afresh.

-- months of a store
select date_trunc('month', day), sum(amount), count(*)
from sales
where store_id = {store}
group by 1
order by 1;

-- regions of a product
select region, sum(amount)
from sales join stores on store_id = id
where product = {product}
group by 1
order by 1;

-- buyers of a product
select count(distinct buyer)
from sales
where product = {product};
