//! Python's `datetime` and `timedelta`, as far as templates use them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime, PosixCustom};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use minijinja::value::{Object, ObjectRepr};

use super::{IntoObj, Obj, View, as_str, text, view};
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};

const DAY: i128 = 86_400_000_000;
const SECOND: i128 = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub enum Time {
    /// With its offset from UTC, if it was read with one.
    Moment(DateTime, Option<Offset>),
    Interval(SignedDuration),
}

pub static FILTERS: &[Builtin] = builtins! {
    "to_datetime" ("format") => |c| {
        let moment = strptime(&c.text_or("format", "%Y-%m-%d %H:%M:%S")?, c.str()?);
        moment.map_err(|_| Fault::new("the text does not fit the format"))
    },
    "strftime" ("second utc") => |c| {
        let moment = match c.given("second") {
            Some(second) => text(second)?.parse().ok().and_then(|second: f64| {
                Timestamp::from_second(second as i64).ok()
            }),
            None => Some(clock(c)),
        };
        let Some(moment) = moment else { fail!("expected a number of seconds") };
        strftime(c.str()?, &moment.to_zoned_datetime(zone(c)?))
    },
};

pub static METHODS: &[Builtin] = builtins! {
    "strftime" ("format") => |c| strftime(as_str(c.need("format")?)?, &zoned(c)?),
    "timestamp" ("") => |c| Ok(zoned(c)?.timestamp().as_duration().as_secs_f64()),
    "isoformat" ("") => |c| {
        moment(c).map(|(at, offset)| Time::Moment(at, offset).to_string().replace(' ', "T"))
    },
    "date" ("") => |c| Ok(moment(c)?.0.date().to_string()),
    "weekday" ("") => |c| Ok(i64::from(moment(c)?.0.weekday().to_monday_zero_offset())),
    "isoweekday" ("") => |c| Ok(i64::from(moment(c)?.0.weekday().to_monday_one_offset())),
    "total_seconds" ("") => |c| match view(c.input)? {
        View::Time(Time::Interval(interval)) => Ok(interval.as_secs_f64()),
        other => Err(other.instead_of("the difference of two times")),
    },
};

/// The `now` function.
pub fn now(call: &Call) -> Result<Obj> {
    let now = clock(call).to_zoned_datetime(zone(call)?);
    match call.given("fmt") {
        Some(format) => Ok(strftime(as_str(format)?, &now)?.obj()),
        None => Ok(Time::Moment(now.datetime(), None).obj()),
    }
}

fn clock(call: &Call) -> Timestamp {
    call.context.run.never_reuse();
    Timestamp::now()
}

fn zone(call: &Call) -> Result<TimeZone> {
    Ok(if call.flag("utc")? { TimeZone::UTC } else { TimeZone::system() })
}

fn zoned(call: &Call) -> Result<ZonedDateTime> {
    let (at, offset) = moment(call)?;
    at.to_zoned_datetime(offset.map_or_else(TimeZone::system, TimeZone::fixed)).map_err(Fault::new)
}

/// A time that was stored in a variable has become text, and still has a time's methods.
fn moment(call: &Call) -> Result<(DateTime, Option<Offset>)> {
    match view(call.input)? {
        View::Time(Time::Moment(at, offset)) => Ok((at, offset)),
        found @ View::Str(text) => {
            let offset = Pieces::parse(text).ok().and_then(|pieces| pieces.to_numeric_offset());
            Ok((text.parse().map_err(|_| found.instead_of("a time"))?, offset))
        }
        other => Err(other.instead_of("a time")),
    }
}

/// A format with one of Python's fields in jiff's spelling.
fn respelled(format: &str, python: &str, jiff: &str) -> String {
    format.split("%%").map(|part| part.replace(python, jiff)).join("%%")
}

pub fn strftime(format: &str, time: &ZonedDateTime) -> Result<String> {
    let as_in_c = strtime::Config::new().custom(PosixCustom::new()).lenient(true);
    let format = respelled(format, "%f", "%6f");
    BrokenDownTime::from(time).to_string_with_config(&as_in_c, format).map_err(Fault::new)
}

/// As in Python, a zone's name is passed over, and what a date lacks comes from 1900-01-01.
fn strptime(format: &str, text: &str) -> std::result::Result<Time, jiff::Error> {
    let mut parsed = strtime::parse(respelled(format, "%Z", "%Q"), text)?;
    if parsed.to_date().is_err() {
        parsed.set_year(parsed.year().or(Some(1900)))?;
    }
    if parsed.to_date().is_err() && parsed.timestamp().is_none() {
        parsed.set_month(parsed.month().or(Some(1)))?;
        parsed.set_day(parsed.day().or(Some(1)))?;
    }
    Ok(Time::Moment(parsed.to_datetime()?, parsed.offset()))
}

impl Time {
    pub fn local(moment: Timestamp) -> Self {
        Self::Moment(moment.to_zoned_datetime(TimeZone::system()).datetime(), None)
    }

    pub fn field(self, name: &str) -> Option<i64> {
        Some(match (self, name) {
            (Self::Moment(at, _), "year") => at.year().into(),
            (Self::Moment(at, _), "month") => at.month().into(),
            (Self::Moment(at, _), "day") => at.day().into(),
            (Self::Moment(at, _), "hour") => at.hour().into(),
            (Self::Moment(at, _), "minute") => at.minute().into(),
            (Self::Moment(at, _), "second") => at.second().into(),
            (Self::Moment(at, _), "microsecond") => (at.subsec_nanosecond() / 1000).into(),
            (Self::Interval(span), "days") => span.as_micros().div_euclid(DAY) as i64,
            (Self::Interval(span), "seconds") => (span.as_micros().rem_euclid(DAY) / SECOND) as i64,
            (Self::Interval(span), "microseconds") => span.as_micros().rem_euclid(SECOND) as i64,
            _ => return None,
        })
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        match self.calculate("-", other)? {
            Self::Interval(lead) => Some(lead.cmp(&SignedDuration::ZERO)),
            Self::Moment(..) => None,
        }
    }

    pub fn calculate(self, operator: &str, other: Self) -> Option<Self> {
        use Time::{Interval, Moment};
        match (self, operator, other) {
            (Moment(a, None), "-", Moment(b, None)) => Some(Interval(a.duration_since(b))),
            (Moment(a, Some(here)), "-", Moment(b, Some(there))) => {
                Some(Interval(a.duration_since(b) - here.duration_since(there)))
            }
            (Moment(a, offset), "+", Interval(b)) => Some(Moment(a.checked_add(b).ok()?, offset)),
            (Moment(a, offset), "-", Interval(b)) => Some(Moment(a.checked_sub(b).ok()?, offset)),
            (Interval(a), "+", Interval(b)) => a.checked_add(b).map(Interval),
            (Interval(a), "-", Interval(b)) => a.checked_sub(b).map(Interval),
            _ => None,
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |name| self.field(name).unwrap_or(0);
        if let Self::Moment(moment, _) = self {
            write!(f, "{}", moment.strftime("%Y-%m-%d %H:%M:%S"))?;
        } else {
            let (days, seconds) = (field("days"), field("seconds"));
            if days != 0 {
                write!(f, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
            }
            write!(f, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        }
        let fraction = field("microsecond") + field("microseconds");
        if fraction != 0 {
            write!(f, ".{fraction:06}")?;
        }
        if let Self::Moment(_, Some(offset)) = self {
            let sign = if offset.is_negative() { '-' } else { '+' };
            let minutes = offset.seconds().abs() / 60;
            write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)?;
        }
        Ok(())
    }
}

impl Object for Time {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}
