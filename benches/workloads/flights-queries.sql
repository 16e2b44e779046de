-- A dashboard on the flights that left New York in 2013. Each {name} stands for a literal that is drawn afresh.

-- delays by airline
select l.name, count(*), sum(dep_delay), count(dep_delay)
from flights f join airlines l on f.carrier = l.carrier
where month = {month} group by l.name order by l.name;

-- days of an airport
select month, day, count(*), max(arr_delay)
from flights where origin = {origin} group by month, day order by month, day;

-- busiest destinations
select a.name, count(*) as trips
from flights f join airports a on f.dest = a.faa
where f.carrier = {carrier} group by a.name order by trips desc, a.name limit 10;

-- late by hour
select hour, count(*) filter (where dep_delay > 15), count(*)
from flights where origin = {origin} and month >= {month} group by hour order by hour;

-- miles by maker
select manufacturer, sum(distance)
from flights f left join planes p on f.tailnum = p.tailnum
where f.carrier = {carrier} group by manufacturer order by manufacturer;

-- planes in use
select month, count(distinct tailnum)
from flights where origin = {origin} group by month order by month;

-- time zones
select a.tzone, l.name, sum(air_time)
from flights f join airports a on f.dest = a.faa join airlines l on f.carrier = l.carrier
where month between {month} and {month} + 2 group by 1, 2 order by 1, 2;
