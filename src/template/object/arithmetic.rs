//! Python's binary operators.

use num_bigint::BigInt;

use super::{IntoObj, Obj, View, compare, contains, equal, printf, text, view};
use crate::template::fault::{Result, fail};
use crate::template::limits::{MAX_INTEGER_BITS, check_items, check_text};

pub fn operate(left: &Obj, operator: &str, right: &Obj) -> Result<Obj> {
    Ok(match operator {
        "==" => equal(left, right)?.obj(),
        "!=" => (!equal(left, right)?).obj(),
        "<" => compare(left, right)?.is_lt().obj(),
        "<=" => compare(left, right)?.is_le().obj(),
        ">" => compare(left, right)?.is_gt().obj(),
        ">=" => compare(left, right)?.is_ge().obj(),
        "in" => contains(right, left)?.obj(),
        "not in" => (!contains(right, left)?).obj(),
        "~" => concatenate(&text(left)?, &text(right)?)?,
        _ => calculate(left, operator, right)?,
    })
}

fn concatenate(left: &str, right: &str) -> Result<Obj> {
    check_text(left.len() + right.len())?;
    Ok([left, right].concat().obj())
}

fn calculate(left: &Obj, operator: &str, right: &Obj) -> Result<Obj> {
    let (a, b) = (view(left)?, view(right)?);
    let result = match (a, operator, b) {
        (View::Str(a), "+", View::Str(b)) => Some(concatenate(a, b)?),
        (View::List(a), "+", View::List(b)) => {
            check_items(a.len() + b.len())?;
            Some(a.like([a.items(), b.items()].concat()).obj())
        }
        (View::Str(text), "*", View::Int(times)) | (View::Int(times), "*", View::Str(text)) => {
            let times = times.max(0) as usize;
            check_text(text.len().saturating_mul(times))?;
            Some(text.repeat(times).obj())
        }
        (View::List(list), "*", View::Int(times)) | (View::Int(times), "*", View::List(list)) => {
            let length = list.len().saturating_mul(times.max(0) as usize);
            check_items(length)?;
            Some(list.like(list.items().into_iter().cycle().take(length).collect()).obj())
        }
        (View::Str(format), "%", _) => Some(printf(format, right)?.obj()),
        (View::Time(a), _, View::Time(b)) => a.calculate(operator, b).map(IntoObj::obj),
        (_, "/" | "//" | "%", _) if b.float() == Some(0.0) => fail!("division by zero"),
        _ => match (a.big(), b.big()) {
            (Some(a), Some(b)) if operator != "/" && (operator != "**" || b >= BigInt::ZERO) => {
                Some(integers(a, operator, b)?.obj())
            }
            _ => a.float().zip(b.float()).map(|(a, b)| floats(a, operator, b).obj()),
        },
    };
    match result {
        Some(result) => Ok(result),
        None => fail!("`{operator}` does not work on {} and {}", a.describe(), b.describe()),
    }
}

fn integers(a: BigInt, operator: &str, b: BigInt) -> Result<BigInt> {
    let power = u32::try_from(&b).unwrap_or(u32::MAX);
    let bits = match operator {
        "**" => a.bits().saturating_sub(1).saturating_mul(power.into()),
        _ => a.bits().max(b.bits()),
    };
    if bits > MAX_INTEGER_BITS {
        fail!("this makes a number over the limit of {MAX_INTEGER_BITS} bits");
    }
    // Python rounds a quotient down, where Rust rounds it towards zero.
    let remainder = || (&a % &b + &b) % &b;
    Ok(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "%" => remainder(),
        "//" => (&a - remainder()) / &b,
        _ => a.pow(power),
    })
}

fn floats(a: f64, operator: &str, b: f64) -> f64 {
    let remainder = match a % b {
        rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "%" => remainder,
        "//" => ((a - remainder) / b).round(),
        _ => a.powf(b),
    }
}
