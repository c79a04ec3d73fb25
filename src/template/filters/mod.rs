//! Jinja's and Ansible's filters.

mod address;
pub mod digest;
mod json;
mod lists;
mod maps;
mod numbers;
pub mod paths;
pub mod patterns;
mod query;
pub mod random;
mod select;
pub mod text;
pub mod web;
mod yaml;

use std::sync::LazyLock;

use super::call::{Builtin, Registry, builtins};
use super::fault::{Fault, fail};
use super::object::time::{self, Time};
use super::object::{IntoObj, View, fault_of, is_undefined, known, truth, view};
pub use lists::flatten;
pub use maps::subelements;

pub static FILTERS: LazyLock<Registry> = LazyLock::new(|| {
    let tables = [
        GENERAL,
        address::FILTERS,
        digest::FILTERS,
        json::FILTERS,
        lists::FILTERS,
        maps::FILTERS,
        numbers::FILTERS,
        paths::FILTERS,
        patterns::FILTERS,
        random::FILTERS,
        select::FILTERS,
        text::FILTERS,
        time::FILTERS,
        web::FILTERS,
        yaml::FILTERS,
    ];
    Registry::new("filter", &tables)
});

static GENERAL: &[Builtin] = builtins! {
    "default" | "d" ("?default_value boolean") => |c| {
        let is_missing = is_undefined(c.input) || !truth(c.input)? && c.flag("boolean")?;
        Ok(if is_missing { c.get("default_value").map_or("".obj(), Clone::clone) } else { c.input.clone() })
    },
    "mandatory" ("?msg") => |c| match (fault_of(c.input), c.given("msg")) {
        (Some(Fault::Undefined(..)), Some(_)) => fail!("{}", c.need_text("msg")?),
        (Some(Fault::Undefined(missing, _)), None) => fail!("{}", missing.message),
        _ => Ok(c.input),
    },
    "ternary" ("?true_val false_val none_val") => |c| match c.given("none_val") {
        Some(value) if c.input.is_none() => Ok(value),
        _ => c.need(if truth(c.input)? { "true_val" } else { "false_val" }),
    },
    "bool" ("") => |c| Ok(match view(c.input)? {
        View::Str(text) => ["yes", "on", "true", "1"].iter().any(|it| it.eq_ignore_ascii_case(text)),
        other => other.float() == Some(1.0),
    }),
    "type_debug" ("?") => |c| Ok(match is_undefined(c.input) {
        true => "UndefinedMarker",
        false => type_name(view(c.input)?),
    }),
    "version_sort" ("reverse") => super::version::sort,
    "pprint" ("") => |c| Ok(known(c.input)?.repr().to_string()),
};

fn type_name(value: View) -> &'static str {
    match value {
        View::None => "NoneType",
        View::Bool(_) => "bool",
        View::Int(_) | View::Big(_) => "int",
        View::Float(_) => "float",
        View::Str(_) => "str",
        View::List(list) if list.is_tuple() => "tuple",
        View::List(_) => "list",
        View::Dict(_) => "dict",
        View::Time(Time::Moment(..)) => "datetime",
        View::Time(Time::Interval(_)) => "timedelta",
        View::Omit => "_OmitType",
        View::Other => "object",
    }
}
