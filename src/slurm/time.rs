//! Slurm's time limits.

use std::fmt;
use std::str::FromStr;

use crate::diagnostic::Diagnostic;

/// A time limit. Slurm rounds it up to whole minutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TimeLimit {
    Minutes(u32),
    Unlimited,
}

impl TimeLimit {
    /// Like `parse`, but refuses `24:00`, which people mean as hours and Slurm reads as minutes.
    pub fn parse_unambiguous(text: &str) -> Result<Self, Diagnostic> {
        let limit = text.parse()?;
        match text.split_once(':') {
            Some((first, second)) if !text.contains('-') && !second.contains(':') => {
                let message = format!("Slurm reads `{text}` as minutes and seconds");
                let hint =
                    format!("write `{text}:00` for hours, or `0:{first}:{second}` for minutes");
                Err(Diagnostic::error(message).with_hint(hint))
            }
            _ => Ok(limit),
        }
    }
}

fn seconds(text: &str) -> Option<i32> {
    let number = |part: &str| {
        let digits = part.bytes().all(|b| b.is_ascii_digit());
        part.parse::<u32>().ok().filter(|_| digits).map(u64::from)
    };
    let (days, clock) = match text.split_once('-') {
        Some((days, clock)) => (Some(number(days)?), clock),
        None => (None, text),
    };
    let clock: Vec<u64> = clock.split(':').map(number).collect::<Option<_>>()?;
    let (hours, minutes, seconds) = match (days, &clock[..]) {
        (None, &[minutes]) => (0, minutes, 0),
        (None, &[minutes, seconds]) => (0, minutes, seconds),
        (Some(_), &[hours]) => (hours, 0, 0),
        (Some(_), &[hours, minutes]) => (hours, minutes, 0),
        (_, &[hours, minutes, seconds]) => (hours, minutes, seconds),
        _ => return None,
    };
    // Slurm counts the seconds in an `int`.
    (((days.unwrap_or(0) * 24 + hours) * 60 + minutes) * 60 + seconds).try_into().ok()
}

impl FromStr for TimeLimit {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        if ["UNLIMITED", "INFINITE", "-1"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Ok(Self::Unlimited);
        }
        let seconds = seconds(text).ok_or_else(|| {
            Diagnostic::error(format!("`{text}` is not a time that Slurm reads"))
                .with_hint("write minutes, `HOURS:MM:SS`, `DAYS-HH:MM:SS` or `UNLIMITED`")
        })?;
        Ok(Self::Minutes(seconds.unsigned_abs().div_ceil(60)))
    }
}

impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Minutes(minutes) = *self else { return f.write_str("UNLIMITED") };
        let hours = minutes / 60;
        if hours >= 24 {
            write!(f, "{}-", hours / 24)?;
        }
        write!(f, "{:02}:{:02}:00", hours % 24, minutes % 60)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_has_one_canonical_spelling() {
        for (text, canonical) in [
            ("90", "01:30:00"),
            ("24:00", "00:24:00"),
            ("0:01", "00:01:00"),
            ("168:00:00", "7-00:00:00"),
            ("2-3", "2-03:00:00"),
            ("2-3:04", "2-03:04:00"),
            ("2-3:04:05", "2-03:05:00"),
            ("infinite", "UNLIMITED"),
        ] {
            assert_eq!(text.parse::<TimeLimit>().unwrap().to_string(), canonical);
        }
        for text in ["", "4h", "1.5", "1:2:3:4", "1-", "-5", "+5", "1-2-3", "99999-0"] {
            assert!(text.parse::<TimeLimit>().is_err(), "{text}");
        }
    }

    #[test]
    fn minutes_that_look_like_hours_are_refused() {
        let hint = TimeLimit::parse_unambiguous("24:00").unwrap_err().hint.clone().unwrap();
        assert_eq!(hint, "write `24:00:00` for hours, or `0:24:00` for minutes");
        assert_eq!(TimeLimit::parse_unambiguous("1-0:30"), Ok(TimeLimit::Minutes(1470)));
    }
}
