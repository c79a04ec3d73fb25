//! Filters that make or round numbers.

use std::sync::LazyLock;

use num_bigint::BigInt;
use regex::Regex;

use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::limits::MAX_INTEGER_BITS;
use crate::template::object::{IntoObj, Obj, View, as_float, compare, operate, view};

/// Each is 1024 times the one before, starting from a byte.
const PREFIXES: &str = "BKMGTPEZY";

pub static FILTERS: &[Builtin] = builtins! {
    "int" ("default base") => int,
    "float" ("default") => |c| Ok(match float(view(c.input)?) {
        Some(number) => number.obj(),
        None => c.get("default").map_or(0.0.obj(), Obj::clone),
    }),
    "abs" ("") => |c| {
        let sign = if compare(c.input, &0.into())?.is_lt() { "-" } else { "+" };
        operate(&0.into(), sign, c.input)
    },
    "round" ("precision method") => round,
    "pow" ("y") => |c| Ok(as_float(c.input)?.powf(as_float(c.need("y")?)?)),
    "root" ("base") => |c| {
        Ok(positive(c)?.powf(c.given("base").map_or(Ok(2.0), as_float)?.recip()))
    },
    "log" ("base") => |c| Ok(match c.given("base").map(as_float).transpose()? {
        None => positive(c)?.ln(),
        Some(10.0) => positive(c)?.log10(),
        Some(base) => positive(c)?.log(base),
    }),
    "filesizeformat" ("binary") => |c| {
        Ok(minijinja_contrib::filters::filesizeformat(size(c)?, Some(c.flag("binary")?)))
    },
    "human_readable" ("isbits unit") => human_readable,
    "human_to_bytes" ("default_unit isbits") => human_to_bytes,
};

fn float(value: View) -> Option<f64> {
    match value {
        View::Str(text) => text.trim().replace('_', "").parse().ok(),
        other => other.float(),
    }
}

fn size(call: &Call) -> Result<f64> {
    let value = view(call.input)?;
    float(value).ok_or_else(|| value.instead_of("a number"))
}

fn positive(call: &Call) -> Result<f64> {
    Some(as_float(call.input)?).filter(|&it| it >= 0.0).ok_or_else(|| Fault::new("it is negative"))
}

fn int(call: &Call) -> Result<Obj> {
    let whole = match view(call.input)? {
        View::Int(_) | View::Big(_) => return Ok(call.input.clone()),
        View::Str(text) => parse_int(text, call.int_or("base", 10)?),
        _ => None,
    };
    let truncated = float(view(call.input)?).filter(|number| number.is_finite());
    let number = whole.or_else(|| parse_int(&format!("{:.0}", truncated?.trunc()), 10));
    Ok(number.map_or_else(|| call.get("default").map_or(0.into(), Obj::clone), IntoObj::obj))
}

/// Python's `int(text, base)`.
pub fn parse_int(text: &str, base: i64) -> Option<BigInt> {
    let text = text.trim().to_lowercase();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let (digits, base) = match (digits.split_at_checked(2), base) {
        (Some(("0x", rest)), 0 | 16) => (rest, 16),
        (Some(("0o", rest)), 0 | 8) => (rest, 8),
        (Some(("0b", rest)), 0 | 2) => (rest, 2),
        (_, 0) => (digits, 10),
        (_, 2..=36) => (digits, base as u32),
        _ => return None,
    };
    if digits.starts_with(['-', '+']) || digits.len() as u64 > MAX_INTEGER_BITS / 4 {
        return None;
    }
    let size = BigInt::parse_bytes(digits.as_bytes(), base)?;
    Some(if text.starts_with('-') { -size } else { size })
}

fn round(call: &Call) -> Result<Obj> {
    let number = as_float(call.input)?;
    let precision = call.int_or("precision", 0)?.clamp(-300, 300) as i32;
    let scale = 10_f64.powi(precision.abs());
    let by = |round: fn(f64) -> f64| match precision < 0 {
        true => round(number / scale) * scale,
        false => round(number * scale) / scale,
    };
    Ok(match (&*call.text_or("method", "common")?, view(call.input)?) {
        ("ceil", _) => by(f64::ceil).obj(),
        ("floor", _) => by(f64::floor).obj(),
        ("common", View::Float(_)) if precision < 0 => by(f64::round_ties_even).obj(),
        // Printing rounds the exact value, where scaling would round twice.
        ("common", View::Float(_)) => {
            format!("{number:.*}", precision as usize).parse().unwrap_or(number).obj()
        }
        ("common", _) if precision < 0 => (by(f64::round_ties_even) as i64).obj(),
        ("common", _) => call.input.clone(),
        _ => fail!("the method must be `common`, `ceil` or `floor`"),
    })
}

fn human_readable(call: &Call) -> Result<String> {
    let size = as_float(call.input)?;
    let power = match call.given("unit") {
        Some(_) => PREFIXES.find(&call.need_text("unit")?.to_uppercase()).unwrap_or(0),
        None => (1..PREFIXES.len()).rfind(|&it| size >= 1024_f64.powi(it as i32)).unwrap_or(0),
    };
    let unit = match (power, call.flag("isbits")?) {
        (0, true) => "bits".into(),
        (0, false) => "Bytes".into(),
        (_, bits) => format!("{}{}", &PREFIXES[power..=power], if bits { 'b' } else { 'B' }),
    };
    Ok(format!("{:.2} {unit}", size / 1024_f64.powi(power as i32)))
}

fn human_to_bytes(call: &Call) -> Result<Option<BigInt>> {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*([0-9]*\.?[0-9]+)\s*([A-Za-z]*)\s*$").expect("a valid pattern")
    });
    let text = call.text()?;
    let Some((_, [number, unit])) = SIZE.captures(&text).map(|found| found.extract()) else {
        fail!("expected a size such as `2G` or `512 MB`");
    };
    let unit = if unit.is_empty() { call.text_or("default_unit", "B")? } else { unit.into() };
    let (letter, word) = if call.flag("isbits")? { ("b", "bit") } else { ("B", "byte") };
    let (prefix, rest) = unit.split_at_checked(1).unwrap_or(("?", ""));
    let fits = rest.is_empty() || rest == letter || unit.to_lowercase().contains(word);
    let Some(power) = PREFIXES.find(&prefix.to_uppercase()).filter(|_| fits) else {
        fail!("expected a unit such as `K` or `M{letter}`");
    };
    let bytes = number.parse::<f64>().map_err(Fault::new)? * 1024_f64.powi(power as i32);
    Ok(parse_int(&format!("{bytes:.0}"), 10))
}
