//! The events of a marketplace, in time order. A few stores and items get most of the traffic.

use std::sync::Arc;

use datafusion::arrow::array::{Date32Array, Decimal128Array};
use datafusion::arrow::datatypes::DataType;
use rand::Rng;
use rand::rngs::SmallRng;

use super::Scale;
use super::rows::{Columns, Table, ints, pick, texts};

/// 2026-01-01, in days since 1970.
const FIRST_DAY: i32 = 20_454;
const DAYS: u64 = 90;
const STORES: i32 = 20_000;
/// Each store's items have ids in a block of this size.
const ITEM_BLOCK: i32 = 10_000;
const DEVICES: [&str; 3] = ["desktop", "mobile", "tablet"];

struct Event {
    day: i32,
    store: i32,
    item: i32,
    impressions: i32,
    clicks: i32,
    orders: i32,
}

/// The rows and the users grow with the scale; the days, stores and items do not.
pub(super) fn events(scale: Scale) -> Table {
    let (count, users) = (scale.of(30_000_000), scale.of(3_000_000) as i32);
    Table::new("events", count, move |rows, random| {
        let days = rows.map(|row| FIRST_DAY + (row * DAYS / count) as i32);
        let events: Vec<_> = days.map(|day| event(day, random)).collect();
        columns(&events, users, random)
    })
}

fn event(day: i32, random: &mut SmallRng) -> Event {
    let store = skewed(random, STORES);
    let impressions = random.random_range(1..=20);
    let clicks = random.random_range(0..=impressions / 3);
    Event {
        day,
        store,
        item: store * ITEM_BLOCK + skewed(random, 20 + 5000 / store),
        impressions,
        clicks,
        orders: random.random_range(0..=clicks / 2),
    }
}

/// A rank from 1 to `count`, where rank k comes up about 1/k as often as the first.
fn skewed(random: &mut SmallRng, count: i32) -> i32 {
    (f64::from(count + 1).powf(random.random()) as i32).min(count)
}

/// An item's price in cents, from 1.99 to 199.98.
fn price(item: i32) -> i128 {
    199 + i128::from(item) * 7919 % 19_800
}

fn columns(events: &[Event], users: i32, random: &mut SmallRng) -> Columns {
    let days = Date32Array::from_iter_values(events.iter().map(|event| event.day));
    let cents = events.iter().map(|e| i128::from(e.orders) * price(e.item));
    let revenue =
        Decimal128Array::from_iter_values(cents).with_data_type(DataType::Decimal128(12, 2));
    vec![
        ("day", Arc::new(days)),
        ("store_id", ints(events, |event| event.store)),
        ("item_id", ints(events, |event| event.item)),
        ("device", texts(events, |_| pick(random, &DEVICES))),
        ("user_id", ints(events, |_| random.random_range(1..=users))),
        ("impressions", ints(events, |event| event.impressions)),
        ("clicks", ints(events, |event| event.clicks)),
        ("orders", ints(events, |event| event.orders)),
        ("revenue", Arc::new(revenue)),
    ]
}
