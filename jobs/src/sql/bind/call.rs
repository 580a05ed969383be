//! Scalar functions, and the types that Flink gives their results.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Location;

use super::expression::{choice, equalities};
use super::{Expressions, unsupported};
use crate::expr::tree::{Expr, Op, Operator};
use crate::expr::{CompileError, Type, Value, lower_outermost, plain_arguments, start};
use crate::fields::calendar::DAY;
use crate::sql::Checked;
use crate::sql::scalar::{Scalar, arithmetic, nested, read};
use crate::sql::types::DataType;

/// Their arguments and results are DOUBLE.
const INEXACT: &str =
    "POWER SQRT EXP LN LOG LOG2 LOG10 SIN COS TAN ASIN ACOS ATAN ATAN2 DEGREES RADIANS PI E";
/// Their results are BIGINT. Those of other counting functions are INT.
const LONG: &str =
    "EXTRACT YEAR QUARTER MONTH WEEK DAYOFYEAR DAYOFMONTH DAYOFWEEK HOUR MINUTE SECOND UNIX_TIMESTAMP";

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

impl Expressions<'_> {
    pub(super) fn call(
        &mut self,
        expr: &ast::Expr,
        call: &ast::Function,
        place: Location,
    ) -> Checked<Scalar> {
        let name = call.name.to_string().to_uppercase();
        if let Some(result) = self.aggregate(&name, call, place)? {
            return Ok(result);
        }
        if ["TUMBLE", "HOP", "SESSION"].contains(&name.split('_').next().unwrap_or_default()) {
            return Err(unsupported(
                place,
                format!("{name} as a group window function (rather than in FROM, as a table function)"),
            ));
        }
        let Some(arguments) = plain_arguments(call) else { return self.delegate(expr, &name) };
        Ok(match (name.as_str(), &arguments[..]) {
            ("PROCTIME" | "NOW" | "CURRENT_ROW_TIMESTAMP" | "CURRENT_TIMESTAMP", []) => {
                Scalar::now(&name, place)
            }
            ("UNIX_TIMESTAMP", []) => Scalar::volatile(&name, DataType::BIGINT, place, || {
                (flott_runtime::time::now() / 1000).into()
            }),
            ("RAND", []) => rand(place),
            ("RAND_INTEGER", [bound]) => {
                arithmetic(rand(place), Operator::Multiply, self.bind(bound)?)?.cast(&DataType::INT)
            }
            ("UUID", []) => Scalar::volatile(&name, DataType::Text, place, uuid),
            ("RAND" | "RAND_INTEGER", _) => return Err(unsupported(place, format!("{name} with a seed"))),
            ("MOD", [left, right]) => arithmetic(self.bind(left)?, Operator::Remainder, self.bind(right)?)?,
            ("IF", [test, results @ ..]) if results.len() == 2 => {
                choice(vec![self.bind(test)?], self.bind_all(results.iter().copied())?, place)?
            }
            ("NULLIF", [value, other]) => {
                let value = self.bind(value)?;
                let tests = equalities(&value, vec![self.bind(other)?])?;
                choice(tests, vec![Scalar::literal(Value::Null, DataType::Null, place), value], place)?
            }
            ("ROW", [_, ..]) => row(self.bind_all(arguments)?),
            ("COALESCE" | "GREATEST" | "LEAST", [_, ..]) | ("IFNULL", [_, _]) => {
                let op = match name.as_str() {
                    "GREATEST" => Op::Extreme(Ordering::Greater),
                    "LEAST" => Op::Extreme(Ordering::Less),
                    _ => Op::Coalesce,
                };
                let mut operands = self.bind_all(arguments)?;
                let data_type = Scalar::unify(&mut operands)?;
                Scalar::apply(op, operands, data_type, place)
            }
            _ => self.delegate(expr, &name)?,
        })
    }

    /// Has the rule language's compiler bind the outermost operation of `expr`, which is called `name`.
    pub(super) fn delegate(&mut self, expr: &ast::Expr, name: &str) -> Checked<Scalar> {
        let (place, mut operands) = (start(expr), Vec::new());
        let (expr, kind) = lower_outermost(expr, &mut |operand| {
            let operand = match self.bind(operand)? {
                number if is_among(name, INEXACT) && number.data_type.is_numeric() => {
                    number.cast(&DataType::Double)
                }
                any if is_among(name, "|| CONCAT CONCAT_WS") => any.cast(&DataType::Text),
                other => other,
            };
            operands.push(operand.clone());
            Ok((operand.expr, operand.data_type.kind()))
        })?;
        let first = operands.first().map_or(DataType::Null, |first| first.data_type.clone());
        let time = operands.iter().rev().map(|operand| &operand.data_type).find(|it| it.kind().is_temporal());
        let of = |data_type| Scalar { expr: expr.clone(), data_type, place };
        let exactly = |data_type: DataType| of(data_type.clone()).convert(&data_type);
        let reread = |to: DataType| {
            of(DataType::Null).then(format!("READ AS {to}"), to.clone(), move |value| read(value, &to))
        };
        Ok(match (kind, name, &first) {
            (Type::Boolean, ..) => of(DataType::Boolean),
            (Type::Text, ..) => of(DataType::Text),
            (Type::Date, ..) => of(DataType::Date),
            (Type::Time, ..) => of(DataType::Time),
            (Type::Number, ..) if is_among(name, INEXACT) => exactly(DataType::Double),
            (Type::Number, ..) if is_among(name, LONG) => of(DataType::BIGINT),
            (Type::Number, ..) if is_among(name, "ABS SIGN FLOOR CEILING ROUND TRUNCATE") => {
                exactly(rounded(name, &operands)?)
            }
            (Type::Number, ..) => of(DataType::INT),
            (Type::Timestamp, "TO_TIMESTAMP_LTZ", _) => exactly(DataType::INSTANT),
            (Type::Timestamp, ..) => match (time, expr.as_literal()) {
                (Some(time @ DataType::Timestamp { .. }), _) => of(time.clone()),
                (Some(other), _) if name == "TIMESTAMPADD" && keeps_type(&expr, other) => {
                    exactly(other.clone())
                }
                (None, Some(Value::Timestamp(micros))) if operands.is_empty() => {
                    let precision = (0..6).find(|digits| micros % 10_i64.pow(6 - digits) == 0).unwrap_or(6);
                    of(DataType::Timestamp { precision, instant: false })
                }
                _ => exactly(DataType::TIMESTAMP),
            },
            (_, "SPLIT" | "MAP_KEYS", _) => of(DataType::Array(DataType::Text.into())),
            (_, "MAP_VALUES", DataType::Map(value)) => reread(DataType::Array(value.clone())),
            (_, "ARRAY_DISTINCT", DataType::Array(_)) => reread(first.clone()),
            (_, "ARRAY_MAX" | "ARRAY_MIN", DataType::Array(element)) => reread((**element).clone()),
            _ if expr.as_literal() == Some(&Value::Null) => of(DataType::Null),
            _ => return Err(unsupported(place, format!("this expression on {first}"))),
        })
    }
}

/// Whether `TIMESTAMPADD` gives a date for a date, and a time for a time.
fn keeps_type(call: &Expr, given: &DataType) -> bool {
    let is_short = |unit: &str| is_among(unit, "MICROSECOND MILLISECOND SECOND MINUTE HOUR");
    match call {
        Expr::Apply(_, operands) => {
            *given == DataType::Time
                || !operands[0].as_literal().and_then(Value::as_str).is_some_and(is_short)
        }
        constant => {
            *given == DataType::Time
                || constant.as_literal().and_then(Value::to_timestamp).is_some_and(|micros| micros % DAY == 0)
        }
    }
}

/// The type of a function that gives a number like its first argument.
fn rounded(name: &str, operands: &[Scalar]) -> Checked<DataType> {
    let given = &operands[0].data_type;
    if !given.is_numeric() && *given != DataType::Null {
        return Err(operands[0].refuse(format!("this is {given}, not a number; add a CAST")));
    }
    Ok(match (given, name, operands.get(1).map_or(Some(0), Scalar::as_integer)) {
        (&DataType::Decimal { precision, .. }, "FLOOR" | "CEILING", _) => DataType::decimal(precision, 0),
        (&DataType::Decimal { precision, scale }, "ROUND" | "TRUNCATE", Some(places))
            if places < i64::from(scale) =>
        {
            let places = places.max(0) as u32;
            DataType::decimal(1 + precision - scale + places, places)
        }
        _ => given.clone(),
    })
}

/// A name that reads the clock without being called.
pub(super) fn clock(name: &Ident) -> Option<Scalar> {
    let spelling = name.value.to_uppercase();
    let data_type = match spelling.as_str() {
        _ if name.quote_style.is_some() => return None,
        "CURRENT_TIMESTAMP" => DataType::INSTANT,
        "LOCALTIMESTAMP" => DataType::TIMESTAMP,
        "CURRENT_DATE" => DataType::Date,
        "CURRENT_TIME" | "LOCALTIME" => DataType::Time,
        _ => return None,
    };
    Some(Scalar::now(&spelling, name.span.start).cast(&data_type))
}

pub(super) fn row(items: Vec<Scalar>) -> Scalar {
    let field = |(position, item): (usize, &Scalar)| (format!("EXPR${position}"), item.data_type.clone());
    nested::construct(DataType::Row(items.iter().enumerate().map(field).collect()), items)
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

fn rand(place: Location) -> Scalar {
    Scalar::volatile("RAND", DataType::Double, place, || {
        ((random() >> 11) as f64 / (1_u64 << 53) as f64).into()
    })
}

/// Of version 4.
fn uuid() -> Value<'static> {
    let hex = format!("{:016x}{:016x}", (random() & !0xf000) | 0x4000, (random() >> 2) | (1 << 63));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-").into()
}

pub(super) fn wrong_arguments(name: &str, place: Location) -> CompileError {
    CompileError::new(place, format!("{name} does not take these arguments"))
}
