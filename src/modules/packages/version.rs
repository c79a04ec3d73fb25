//! The orders in which dpkg and rpm sort versions.

use std::cmp::Ordering;

/// `[epoch:]version[-release]`.
fn parts(text: &str) -> (&str, &str, Option<&str>) {
    let (epoch, rest) = text.split_once(':').unwrap_or(("0", text));
    match rest.rsplit_once('-') {
        Some((version, release)) => (epoch, version, Some(release)),
        None => (epoch, rest, None),
    }
}

/// Takes the longest start of the text whose characters pass the test.
fn take<'a>(text: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()));
    *text = rest;
    taken
}

fn numbers(a: &str, b: &str) -> Ordering {
    let (a, b) = (a.trim_start_matches('0'), b.trim_start_matches('0'));
    (a.len(), a).cmp(&(b.len(), b))
}

pub fn compare_deb(a: &str, b: &str) -> Ordering {
    let (a, b) = (parts(a), parts(b));
    numbers(a.0, b.0)
        .then_with(|| deb_part(a.1, b.1))
        .then_with(|| deb_part(a.2.unwrap_or_default(), b.2.unwrap_or_default()))
}

fn deb_part(mut a: &str, mut b: &str) -> Ordering {
    // A tilde sorts before the end of a run, which sorts before letters, and they before the rest.
    let weights = |text: &mut &str| -> Vec<i32> {
        let weight = |byte: u8| match byte {
            b'~' => -1,
            _ if byte.is_ascii_alphabetic() => byte.into(),
            _ => i32::from(byte) + 256,
        };
        take(text, |c| !c.is_ascii_digit()).bytes().map(weight).chain([0]).collect()
    };
    let mut order = Ordering::Equal;
    while order.is_eq() && !(a.is_empty() && b.is_empty()) {
        order = weights(&mut a).cmp(&weights(&mut b)).then_with(|| {
            numbers(take(&mut a, |c| c.is_ascii_digit()), take(&mut b, |c| c.is_ascii_digit()))
        });
    }
    order
}

/// As in a dependency, a release counts only if both sides have one.
pub fn compare_rpm(a: &str, b: &str) -> Ordering {
    let (a, b) = (parts(a), parts(b));
    let releases = || a.2.zip(b.2).map_or(Ordering::Equal, |(a, b)| rpm_part(a).cmp(&rpm_part(b)));
    numbers(a.0, b.0).then_with(|| rpm_part(a.1).cmp(&rpm_part(b.1))).then_with(releases)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    Number { length: usize, digits: &'a str },
}

fn rpm_part(mut text: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while let Some(first) = text.chars().next() {
        if first.is_ascii_digit() {
            let digits = take(&mut text, |c| c.is_ascii_digit()).trim_start_matches('0');
            segments.push(Segment::Number { length: digits.len(), digits });
        } else if first.is_ascii_alphabetic() {
            segments.push(Segment::Letters(take(&mut text, |c| c.is_ascii_alphabetic())));
        } else {
            text = &text[first.len_utf8()..];
            match first {
                '~' => segments.push(Segment::Tilde),
                '^' => segments.push(Segment::Caret),
                _ => {}
            }
        }
    }
    segments.push(Segment::End);
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_rising(compare: fn(&str, &str) -> Ordering, versions: &str) {
        let versions: Vec<_> = versions.split(' ').enumerate().collect();
        for ((i, a), (j, b)) in itertools::iproduct!(&versions, &versions) {
            assert_eq!(compare(a, b), i.cmp(j), "{a} and {b}");
        }
    }

    #[test]
    fn versions_sort_as_their_package_manager_has_them() {
        assert_rising(compare_deb, "1.0~~ 1.0~rc1 1.0 1.0-1 1.0-1+b1 1.0a 1.0+x 1.9 1.10 1:0.1");
        assert_rising(compare_rpm, "1.0~rc1 1.0 1.0^git 1.0a 1.0.1-2 1.0.1-10 1.9 1.10 1:0.1");
        assert!(compare_deb("0:1.01", "1.1-0").is_eq());
        assert!(compare_rpm("1.1-3.el9", "1.01").is_eq());
    }
}
