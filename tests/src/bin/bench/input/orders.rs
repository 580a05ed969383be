//! JSON orders, one for each millisecond.

use std::{fs, thread};

use fastrand::Rng;
use flott::Time;
use serde::{Deserialize, Serialize};

use super::{CHANNELS, COUNTRIES, MERCHANTS, PRODUCTS, USERS, one_of, write_lines};
use crate::Outcome;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) order_id: usize,
    pub(crate) user_id: u64,
    pub(crate) product_id: u64,
    pub(crate) merchant_id: u64,
    pub(crate) amount: f64,
    pub(crate) quantity: u64,
    pub(crate) country: String,
    pub(crate) channel: String,
    pub(crate) ts: Time,
}

/// How an order is written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Plain,
    /// With a text field for patterns to match.
    WithSku,
    /// With five fields that no rule reads after each of its own.
    Wide,
    Nested,
    /// With its keys in a new order each time.
    Shuffled,
}

/// Orders that a job can read.
pub(crate) struct Orders {
    /// As `--events` takes it.
    pub(crate) source: String,
    pub(crate) count: usize,
}

impl Shape {
    /// A folder in which `count` orders are dealt in turn to two files.
    pub(crate) fn files(self, count: usize) -> Outcome<Orders> {
        let source = format!("{self:?}-{count}");
        if !fs::exists(&source)? {
            fs::create_dir(&source)?;
            let write = |half| write_lines(&format!("{source}/{half}.jsonl"), self.half(half, count));
            thread::scope(|scope| {
                let other = scope.spawn(|| write(1));
                write(0).and(other.join().expect("writing does not panic"))
            })?;
        }
        Ok(Orders { source, count })
    }

    /// The even or the odd ones of `count` orders.
    pub(crate) fn half(self, half: usize, count: usize) -> impl Iterator<Item = String> {
        self.lines((half..count).step_by(2))
    }

    pub(crate) fn lines(self, ids: impl Iterator<Item = usize>) -> impl Iterator<Item = String> {
        ids.map(move |id| {
            let mut random = Rng::with_seed(id as u64).fork();
            self.write(&Order::draw(id, &mut random), &mut random)
        })
    }

    fn write(self, order: &Order, random: &mut Rng) -> String {
        let plain = serde_json::to_string(order).expect("an order is JSON");
        let fields = || plain[1..plain.len() - 1].split(',').collect::<Vec<_>>();
        match self {
            Self::Plain => plain,
            Self::WithSku => {
                let (start, product, merchant) =
                    (&plain[..plain.len() - 1], order.product_id, order.merchant_id);
                format!(r#"{start},"sku":"S{product:05}-{merchant:04}"}}"#)
            }
            Self::Wide => {
                let widened = fields().into_iter().enumerate().map(|(n, field)| {
                    let (code, score, is_new) = (random.u32(..), random.u16(..1000), random.bool());
                    format!(
                        r#"{field},"ref_{n}":"{code:08x}","score_{n}":0.{score},"new_{n}":{is_new},"note_{n}":null,"label_{n}":"standard""#
                    )
                });
                format!("{{{}}}", widened.collect::<Vec<_>>().join(","))
            }
            Self::Nested => {
                let [id, user, product, merchant, amount, quantity, country, channel, ts] = fields()[..]
                else {
                    unreachable!("an order has nine fields")
                };
                let address = format!(r#""address":{{{country},"zip":"{:05}"}}"#, random.u32(..100_000));
                format!(
                    r#"{{{id},"customer":{{{user},{address}}},"item":{{{product},{quantity},"tags":["new","sale"]}},"payment":{{{merchant},{amount},{channel}}},{ts}}}"#
                )
            }
            Self::Shuffled => {
                let mut fields = fields();
                random.shuffle(&mut fields);
                format!("{{{}}}", fields.join(","))
            }
        }
    }

    /// `text` with each field's name replaced by its path in orders of this shape.
    pub(crate) fn with_paths(self, text: &str) -> String {
        let paths: &[_] = match self {
            Self::Nested => &[
                ("customer", "user_id"),
                ("customer.address", "country"),
                ("item", "product_id"),
                ("item", "quantity"),
                ("payment", "merchant_id"),
                ("payment", "amount"),
                ("payment", "channel"),
            ],
            _ => &[],
        };
        paths
            .iter()
            .fold(text.to_owned(), |text, (object, name)| text.replace(name, &format!("{object}.{name}")))
    }
}

impl Order {
    fn draw(order_id: usize, random: &mut Rng) -> Self {
        Self {
            order_id,
            user_id: random.u64(..USERS),
            product_id: random.u64(..PRODUCTS),
            merchant_id: random.u64(..MERCHANTS),
            amount: f64::from(random.u32(..100_000)) / 100.0,
            quantity: random.u64(1..=10),
            country: one_of(&COUNTRIES, random),
            channel: one_of(&CHANNELS, random),
            ts: 1_700_000_000_000 + order_id as Time,
        }
    }
}
