//! The `mode` parameter.

use serde::{Deserialize, Deserializer, de};

use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileMode {
    Exact(u32),
    /// Such as `u=rwX,g+r`. It is known to be well formed.
    Symbolic(String),
    /// That of the source file, where there is one.
    Preserve,
}

impl FileMode {
    pub fn parse(text: &str) -> Option<Self> {
        match u32::from_str_radix(text.trim().trim_start_matches("0o"), 8) {
            Ok(bits) => (bits <= 0o7777).then_some(Self::Exact(bits)),
            Err(_) if text == "preserve" => Some(Self::Preserve),
            Err(_) => symbolic(text, 0, false, 0).map(|_| Self::Symbolic(text.to_owned())),
        }
    }

    /// Whether [`FileMode::apply`] needs the real umask: a clause does not say whom it is for.
    pub fn uses_umask(&self) -> bool {
        matches!(self, Self::Symbolic(text) if text.split(',').any(|c| c.starts_with(OPERATORS)))
    }

    /// The bits that a file with the `current` ones ends up with.
    pub fn apply(&self, current: u32, is_dir: bool, umask: u32) -> u32 {
        match self {
            Self::Exact(bits) => *bits,
            Self::Symbolic(text) => symbolic(text, current, is_dir, umask).unwrap_or(current),
            Self::Preserve => current,
        }
    }
}

const OPERATORS: [char; 3] = ['+', '-', '='];

fn symbolic(text: &str, mut mode: u32, is_dir: bool, umask: u32) -> Option<u32> {
    for clause in text.split(',') {
        let (who, operations) = clause.split_at(clause.find(OPERATORS)?);
        let mut affected = if who.is_empty() { 0o7777 } else { 0 };
        for class in who.chars() {
            affected |= [0o4700, 0o2070, 0o1007, 0o7777]["ugoa".find(class)?];
        }
        let allowed = if who.is_empty() { !umask } else { affected };
        let lists = operations.split(OPERATORS).skip(1);
        for (operator, rights) in operations.matches(OPERATORS).zip(lists) {
            let mut bits = 0;
            for right in rights.chars() {
                bits |= match right {
                    'r' => 0o444,
                    'w' => 0o222,
                    'x' => 0o111,
                    'X' if is_dir || mode & 0o111 != 0 => 0o111,
                    'X' => 0,
                    's' => 0o6000,
                    't' => 0o1000,
                    class => (mode >> (3 * "ogu".find(class)?) & 7) * 0o111,
                };
            }
            mode = match operator {
                "+" => mode | bits & allowed,
                "-" => mode & !(bits & allowed),
                _ => mode & !affected | bits & allowed,
            };
        }
    }
    Some(mode)
}

impl<'de> Deserialize<'de> for FileMode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let mode = match &value {
            Value::Int(bits @ 0..=0o7777) => Some(Self::Exact(*bits as u32)),
            other => other.as_str().and_then(Self::parse),
        };
        let expected = "expected octal digits in quotes, such as \"0644\", or a form like u=rw,g=r";
        mode.ok_or_else(|| de::Error::custom(format!("{expected}, found `{value}`")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_apply_as_with_chmod() {
        for (text, before, is_dir, after) in [
            ("600", 0o644, false, 0o600),
            ("u=rwx,g=rX,o=", 0o644, false, 0o750),
            ("a+X", 0o644, false, 0o644),
            ("a+X", 0o644, true, 0o755),
            ("+w", 0o444, false, 0o644),
            ("g=u,o-r", 0o604, false, 0o660),
            ("g+s,o+t", 0o755, true, 0o3755),
            ("u+x-w", 0o644, false, 0o544),
        ] {
            assert_eq!(
                FileMode::parse(text).unwrap().apply(before, is_dir, 0o022),
                after,
                "{text}"
            );
        }
    }

    #[test]
    fn malformed_modes_are_refused() {
        for text in ["", "0999", "17777", "u=q", "z+r", "rw-r--r--", "u+r,"] {
            assert_eq!(FileMode::parse(text), None, "{text}");
        }
    }
}
