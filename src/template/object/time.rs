//! Python's `datetime` and `timedelta`, as far as templates use them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use minijinja::value::{Object, ObjectRepr};

use super::{IntoObj, Obj, View, as_str, text, view};
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};

const DAY: i128 = 86_400_000_000;
const SECOND: i128 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    Moment(DateTime),
    Interval(SignedDuration),
}

pub static FILTERS: &[Builtin] = builtins! {
    "to_datetime" ("format") => |c| {
        let parsed = strtime::parse(&*c.text_or("format", "%Y-%m-%d %H:%M:%S")?, c.str()?);
        let moment = parsed.and_then(|parsed| parsed.to_datetime());
        moment.map(Time::Moment).map_err(|_| Fault::new("the text does not fit the format"))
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
    "strftime" ("format") => |c| strftime(as_str(c.need("format")?)?, &local(moment(c)?)?),
    "timestamp" ("") => |c| Ok(local(moment(c)?)?.timestamp().as_duration().as_secs_f64()),
    "isoformat" ("") => |c| Ok(Time::Moment(moment(c)?).to_string().replace(' ', "T")),
    "date" ("") => |c| Ok(moment(c)?.date().to_string()),
    "weekday" ("") => |c| Ok(i64::from(moment(c)?.weekday().to_monday_zero_offset())),
    "isoweekday" ("") => |c| Ok(i64::from(moment(c)?.weekday().to_monday_one_offset())),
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
        None => Ok(Time::Moment(now.datetime()).obj()),
    }
}

fn clock(call: &Call) -> Timestamp {
    call.context.run.never_reuse();
    Timestamp::now()
}

fn zone(call: &Call) -> Result<TimeZone> {
    Ok(if call.flag("utc")? { TimeZone::UTC } else { TimeZone::system() })
}

fn local(moment: DateTime) -> Result<ZonedDateTime> {
    moment.to_zoned_datetime(TimeZone::system()).map_err(Fault::new)
}

/// A time that was stored in a variable has become text, and still has a time's methods.
fn moment(call: &Call) -> Result<DateTime> {
    match view(call.input)? {
        View::Time(Time::Moment(moment)) => Ok(moment),
        found @ View::Str(text) => text.parse().map_err(|_| found.instead_of("a time")),
        other => Err(other.instead_of("a time")),
    }
}

fn strftime(format: &str, time: &ZonedDateTime) -> Result<String> {
    let parts: Vec<_> = format.split("%%").map(|part| part.replace("%f", "%6f")).collect();
    strtime::format(parts.join("%%"), time).map_err(Fault::new)
}

impl Time {
    pub fn local(moment: Timestamp) -> Self {
        Self::Moment(moment.to_zoned_datetime(TimeZone::system()).datetime())
    }

    pub fn field(self, name: &str) -> Option<i64> {
        Some(match (self, name) {
            (Self::Moment(at), "year") => at.year().into(),
            (Self::Moment(at), "month") => at.month().into(),
            (Self::Moment(at), "day") => at.day().into(),
            (Self::Moment(at), "hour") => at.hour().into(),
            (Self::Moment(at), "minute") => at.minute().into(),
            (Self::Moment(at), "second") => at.second().into(),
            (Self::Moment(at), "microsecond") => (at.subsec_nanosecond() / 1000).into(),
            (Self::Interval(span), "days") => span.as_micros().div_euclid(DAY) as i64,
            (Self::Interval(span), "seconds") => (span.as_micros().rem_euclid(DAY) / SECOND) as i64,
            (Self::Interval(span), "microseconds") => span.as_micros().rem_euclid(SECOND) as i64,
            _ => return None,
        })
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Moment(a), Self::Moment(b)) => Some(a.cmp(&b)),
            (Self::Interval(a), Self::Interval(b)) => Some(a.cmp(&b)),
            _ => None,
        }
    }

    pub fn calculate(self, operator: &str, other: Self) -> Option<Self> {
        use Time::{Interval, Moment};
        match (self, operator, other) {
            (Moment(a), "-", Moment(b)) => Some(Interval(a.duration_since(b))),
            (Moment(a), "+", Interval(b)) => a.checked_add(b).ok().map(Moment),
            (Moment(a), "-", Interval(b)) => a.checked_sub(b).ok().map(Moment),
            (Interval(a), "+", Interval(b)) => a.checked_add(b).map(Interval),
            (Interval(a), "-", Interval(b)) => a.checked_sub(b).map(Interval),
            _ => None,
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |name| self.field(name).unwrap_or(0);
        if let Self::Moment(moment) = self {
            write!(f, "{}", moment.strftime("%Y-%m-%d %H:%M:%S"))?;
        } else {
            let (days, seconds) = (field("days"), field("seconds"));
            if days != 0 {
                write!(f, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
            }
            write!(f, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        }
        match field("microsecond") + field("microseconds") {
            0 => Ok(()),
            fraction => write!(f, ".{fraction:06}"),
        }
    }
}

impl Object for Time {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}
