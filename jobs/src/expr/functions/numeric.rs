//! Functions of numbers. Those that Flink computes as DOUBLE are computed so here; the rest are exact.

use super::{Arguments, Function, NUMBER};
use crate::expr::{Number, Type, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("ABS", &[NUMBER], Type::Number, |args| exact(args, Number::abs, f64::abs)),
    Function::new("SIGN", &[NUMBER], Type::Number, |args| {
        Some((args.number(0)?.cmp(&0.into()) as i64).into())
    }),
    Function::new("FLOOR", &[NUMBER], Type::Number, |args| exact(args, Number::floor, f64::floor)),
    Function::new("CEIL", &[NUMBER], Type::Number, |args| exact(args, Number::ceil, f64::ceil)),
    Function::new("ROUND", &[NUMBER, NUMBER], Type::Number, |args| {
        args.number(0)?.round(args.integer(1).unwrap_or(0)).map(Value::Number)
    })
    .optional(1),
    Function::new("TRUNCATE", &[NUMBER, NUMBER], Type::Number, |args| {
        args.number(0)?.truncate(args.integer(1).unwrap_or(0)).map(Value::Number)
    })
    .optional(1),
    Function::new("MOD", &[NUMBER, NUMBER], Type::Number, |args| {
        args.number(0)?.checked_rem(args.number(1)?).map(Value::Number)
    }),
    Function::new("POWER", &[NUMBER, NUMBER], Type::Number, |args| binary(args, f64::powf)),
    Function::new("SQRT", &[NUMBER], Type::Number, |args| unary(args, f64::sqrt)),
    Function::new("EXP", &[NUMBER], Type::Number, |args| unary(args, f64::exp)),
    Function::new("LN", &[NUMBER], Type::Number, |args| unary(args, f64::ln)),
    Function::new("LOG10", &[NUMBER], Type::Number, |args| unary(args, f64::log10)),
    Function::new("LOG2", &[NUMBER], Type::Number, |args| unary(args, f64::log2)),
    Function::new("LOG", &[NUMBER, NUMBER], Type::Number, |args| match args.0.len() {
        1 => unary(args, f64::ln),
        _ => binary(args, |base, number| number.log(base)),
    })
    .optional(1),
    Function::new("SIN", &[NUMBER], Type::Number, |args| unary(args, f64::sin)),
    Function::new("COS", &[NUMBER], Type::Number, |args| unary(args, f64::cos)),
    Function::new("TAN", &[NUMBER], Type::Number, |args| unary(args, f64::tan)),
    Function::new("ASIN", &[NUMBER], Type::Number, |args| unary(args, f64::asin)),
    Function::new("ACOS", &[NUMBER], Type::Number, |args| unary(args, f64::acos)),
    Function::new("ATAN", &[NUMBER], Type::Number, |args| unary(args, f64::atan)),
    Function::new("ATAN2", &[NUMBER, NUMBER], Type::Number, |args| binary(args, f64::atan2)),
    Function::new("DEGREES", &[NUMBER], Type::Number, |args| unary(args, f64::to_degrees)),
    Function::new("RADIANS", &[NUMBER], Type::Number, |args| unary(args, f64::to_radians)),
    Function::new("PI", &[], Type::Number, |_| float(std::f64::consts::PI)),
    Function::new("E", &[], Type::Number, |_| float(std::f64::consts::E)),
];

/// NaN and the infinities are NULL.
fn float(result: f64) -> Option<Value<'static>> {
    Number::from_f64(result).map(Value::Number)
}

fn exact<'a>(
    args: Arguments<'_, 'a>,
    exact: fn(Number) -> Number,
    inexact: fn(f64) -> f64,
) -> Option<Value<'a>> {
    match args.0 {
        [Value::Double(_)] => unary(args, inexact),
        _ => Some(Value::Number(exact(args.number(0)?))),
    }
}

fn unary<'a>(args: Arguments<'_, 'a>, function: fn(f64) -> f64) -> Option<Value<'a>> {
    match args.0 {
        [Value::Double(only)] => Some(function(only.0).into()),
        _ => float(function(args.number(0)?.to_f64())),
    }
}

fn binary<'a>(args: Arguments<'_, 'a>, function: fn(f64, f64) -> f64) -> Option<Value<'a>> {
    match args.0 {
        [Value::Double(first), Value::Double(second)] => Some(function(first.0, second.0).into()),
        _ => float(function(args.number(0)?.to_f64(), args.number(1)?.to_f64())),
    }
}
