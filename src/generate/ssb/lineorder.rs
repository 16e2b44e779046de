//! The fact table: orders of one to seven lines, in the order of their keys. Money is in cents.

use std::ops::Range;

use rand::Rng;
use rand::rngs::SmallRng;

use super::dates;
use super::tables::Keys;
use super::vocabulary::{PRIORITIES, SHIP_MODES};
use crate::generate::rows::{Columns, GROUP_ROWS, Table, ints, pick, texts};

/// Orders are placed up to 1998-08-02.
const ORDER_DAYS: usize = 2406;

#[derive(Clone, Copy)]
struct Order {
    key: i32,
    customer: i32,
    day: usize,
    priority: &'static str,
    total: i32,
}

struct Line {
    order: Order,
    number: i32,
    part: i32,
    quantity: i32,
    discount: i32,
    tax: i32,
}

impl Line {
    fn unit_price(&self) -> i32 {
        90_000 + self.part / 10 % 20_001 + 100 * (self.part % 1000)
    }

    fn extended_price(&self) -> i32 {
        self.quantity * self.unit_price()
    }

    fn revenue(&self) -> i32 {
        self.extended_price() * (100 - self.discount) / 100
    }

    fn charge(&self) -> i32 {
        self.revenue() * (100 + self.tax) / 100
    }
}

pub(super) fn table(orders: u64, keys: Keys) -> Table {
    let days = (0..dates::DAYS).map(|index| dates::key(&dates::day(index)));
    let days: Vec<_> = days.collect();
    let make = move |orders, random: &mut SmallRng| {
        columns(&lines(orders, keys, random), keys, &days, random)
    };
    Table {
        units_per_group: GROUP_ROWS / 4,
        ..Table::new("lineorder", orders, make)
    }
}

fn lines(orders: Range<u64>, keys: Keys, random: &mut SmallRng) -> Vec<Line> {
    let mut lines = Vec::new();
    for index in orders {
        // A customer whose key is a multiple of three places no orders.
        let buyer = random.random_range(0..keys.customers - keys.customers / 3);
        let order = Order {
            // Only the first eight keys of every 32 are used.
            key: (index / 8 * 32 + index % 8 + 1) as i32,
            customer: buyer + buyer / 2 + 1,
            day: random.random_range(0..ORDER_DAYS),
            priority: pick(random, &PRIORITIES),
            total: 0,
        };
        let first = lines.len();
        lines.extend((1..=random.random_range(1..=7)).map(|number| Line {
            order,
            number,
            part: random.random_range(1..=keys.parts),
            quantity: random.random_range(1..=50),
            discount: random.random_range(0..=10),
            tax: random.random_range(0..=8),
        }));
        let total = lines[first..].iter().map(Line::charge).sum();
        for line in &mut lines[first..] {
            line.order.total = total;
        }
    }
    lines
}

fn columns(lines: &[Line], keys: Keys, days: &[i32], random: &mut SmallRng) -> Columns {
    let suppliers = ints(lines, |_| random.random_range(1..=keys.suppliers));
    let commit_dates = ints(lines, |l| days[l.order.day + random.random_range(30..=90)]);
    vec![
        ("lo_orderkey", ints(lines, |line| line.order.key)),
        ("lo_linenumber", ints(lines, |line| line.number)),
        ("lo_custkey", ints(lines, |line| line.order.customer)),
        ("lo_partkey", ints(lines, |line| line.part)),
        ("lo_suppkey", suppliers),
        ("lo_orderdate", ints(lines, |line| days[line.order.day])),
        ("lo_orderpriority", texts(lines, |line| line.order.priority)),
        ("lo_shippriority", texts(lines, |_| "0")),
        ("lo_quantity", ints(lines, |line| line.quantity)),
        ("lo_extendedprice", ints(lines, Line::extended_price)),
        ("lo_ordtotalprice", ints(lines, |line| line.order.total)),
        ("lo_discount", ints(lines, |line| line.discount)),
        ("lo_revenue", ints(lines, Line::revenue)),
        ("lo_supplycost", ints(lines, |l| l.unit_price() * 6 / 10)),
        ("lo_tax", ints(lines, |line| line.tax)),
        ("lo_commitdate", commit_dates),
        ("lo_shipmode", texts(lines, |_| pick(random, &SHIP_MODES))),
    ]
}
