//! Customers, suppliers and parts. Keys count from 1, and every attribute is drawn uniformly.

use std::ops::Range;

use itertools::Itertools;
use rand::Rng;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::SmallRng;

use super::vocabulary::{COLORS, CONTAINERS, MARKET_SEGMENTS, NATIONS, TYPES};
use crate::generate::rows::{Columns, ints, pick, texts};

pub(super) fn customers(rows: Range<u64>, random: &mut SmallRng) -> Columns {
    let names = [
        "c_custkey",
        "c_name",
        "c_address",
        "c_city",
        "c_nation",
        "c_region",
        "c_phone",
    ];
    let keys = keys(rows);
    let mut columns = parties(&keys, "Customer", names, random);
    let segments = texts(&keys, |_| pick(random, &MARKET_SEGMENTS));
    columns.push(("c_mktsegment", segments));
    columns
}

pub(super) fn suppliers(rows: Range<u64>, random: &mut SmallRng) -> Columns {
    let names = [
        "s_suppkey",
        "s_name",
        "s_address",
        "s_city",
        "s_nation",
        "s_region",
        "s_phone",
    ];
    parties(&keys(rows), "Supplier", names, random)
}

/// The columns that customers and suppliers have in common.
fn parties(keys: &[i32], kind: &str, names: [&'static str; 7], random: &mut SmallRng) -> Columns {
    let nations = keys.iter().map(|_| random.random_range(0..NATIONS.len()));
    let nations: Vec<_> = nations.collect();
    let columns = [
        ints(keys, |&key| key),
        texts(keys, |key| format!("{kind}#{key:09}")),
        texts(keys, |_| address(random)),
        texts(&nations, |&nation| {
            format!("{:9.9}{}", NATIONS[nation].0, random.random_range(0..10))
        }),
        texts(&nations, |&nation| NATIONS[nation].0),
        texts(&nations, |&nation| NATIONS[nation].1),
        texts(&nations, |&nation| phone(nation, random)),
    ];
    names.into_iter().zip(columns).collect()
}

fn address(random: &mut SmallRng) -> String {
    let length = random.random_range(10..=25);
    Alphanumeric.sample_string(random, length)
}

fn phone(nation: usize, random: &mut SmallRng) -> String {
    let groups = [100..1000, 100..1000, 1000..10_000].map(|range| random.random_range(range));
    format!("{}-{}", nation + 10, groups.iter().join("-"))
}

pub(super) fn parts(rows: Range<u64>, random: &mut SmallRng) -> Columns {
    let keys = keys(rows);
    // A manufacturer, one of its categories, and one of that category's brands.
    let brands: Vec<[u8; 3]> = (keys.iter())
        .map(|_| [5, 5, 40].map(|count| random.random_range(1..=count)))
        .collect();
    let label = |levels: usize| {
        texts(&brands, |brand| {
            format!("MFGR#{}", brand[..levels].iter().join(""))
        })
    };
    let colors: Vec<_> = COLORS.split(' ').collect();
    vec![
        ("p_partkey", ints(&keys, |&key| key)),
        (
            "p_name",
            texts(&keys, |_| phrase(random, &[&colors, &colors])),
        ),
        ("p_mfgr", label(1)),
        ("p_category", label(2)),
        ("p_brand1", label(3)),
        ("p_color", texts(&keys, |_| pick(random, &colors))),
        ("p_type", texts(&keys, |_| phrase(random, &TYPES))),
        ("p_size", ints(&keys, |_| random.random_range(1..=50))),
        ("p_container", texts(&keys, |_| phrase(random, &CONTAINERS))),
    ]
}

/// One word from each list.
fn phrase(random: &mut SmallRng, lists: &[&[&str]]) -> String {
    lists.iter().map(|words| pick(random, words)).join(" ")
}

fn keys(rows: Range<u64>) -> Vec<i32> {
    rows.map(|row| row as i32 + 1).collect()
}
