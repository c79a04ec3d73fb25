//! The type of an INI value: a Python literal if it is one, else text.

use indexmap::IndexMap;

use crate::diagnostic::Place;
use crate::secret;
use crate::value::{Data, Entry, Key, Node, Value};
use crate::yaml::MAX_DEPTH;

pub(super) fn node(text: &str, place: &Place) -> Node {
    let node = Parser { rest: text, place, depth: 0 }.whole();
    let node = node.unwrap_or_else(|| Node::new(Data::Text(text.into()), place.clone()));
    if place.source().is_secret() {
        conceal(&node);
    }
    node
}

fn conceal(node: &Node) {
    match node.data() {
        Data::List(items) => items.iter().for_each(conceal),
        Data::Map(entries) => entries.values().for_each(|entry| conceal(&entry.value)),
        _ => node.spelled().into_iter().for_each(secret::conceal),
    }
}

/// Every method gives `None` if the text is no literal.
struct Parser<'a> {
    rest: &'a str,
    place: &'a Place,
    depth: usize,
}

impl Parser<'_> {
    fn whole(&mut self) -> Option<Node> {
        (!self.is_at(None)).then_some(())?;
        self.tuple(None)
    }

    fn node(&self, data: Data) -> Node {
        Node::new(data, self.place.clone())
    }

    /// Whether `end` comes next. `None` is the end of the text, or a comment.
    fn is_at(&mut self, end: Option<char>) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        self.rest.chars().next().filter(|&next| next != '#') == end
    }

    fn eat(&mut self, expected: char) -> bool {
        let found = self.is_at(Some(expected));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    /// Items with commas between them, up to and including `end`, and whether a comma came last.
    fn items<T>(
        &mut self,
        end: Option<char>,
        item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<(Vec<T>, bool)> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then_some(())?;
        let (mut items, mut is_open) = (Vec::new(), true);
        while !self.is_at(end) {
            is_open.then_some(())?;
            items.push(item(self)?);
            is_open = self.eat(',');
        }
        self.rest = &self.rest[usize::from(end.is_some())..];
        self.depth -= 1;
        Some((items, is_open))
    }

    fn tuple(&mut self, end: Option<char>) -> Option<Node> {
        match self.items(end, Self::value)? {
            (mut items, false) if items.len() == 1 => items.pop(),
            (items, _) => Some(self.node(Data::List(items))),
        }
    }

    fn value(&mut self) -> Option<Node> {
        if self.eat('(') {
            return self.tuple(Some(')'));
        }
        let data = if self.eat('[') {
            Data::List(self.items(Some(']'), Self::value)?.0)
        } else if self.eat('{') {
            self.mapping_or_set()?
        } else if let Some(mut text) = self.string() {
            while let Some(more) = self.string() {
                text += &more;
            }
            Data::Text(text.into())
        } else {
            self.word()?
        };
        Some(self.node(data))
    }

    fn mapping_or_set(&mut self) -> Option<Data> {
        let (items, _) = self.items(Some('}'), |parser| {
            let key = parser.value()?;
            let value = if parser.eat(':') { Some(parser.value()?) } else { None };
            Some((Key::of(&key.to_value().ok()?)?, key, value))
        })?;
        if items.first().is_some_and(|(.., value)| value.is_none()) {
            let members =
                items.into_iter().map(|(key, node, value)| value.is_none().then_some((key, node)));
            return Some(Data::List(
                members.collect::<Option<IndexMap<_, _>>>()?.into_values().collect(),
            ));
        }
        let entry = |(key, _, value): (Key, Node, Option<Node>)| {
            Some((key, Entry { key_place: self.place.clone(), value: value? }))
        };
        Some(Data::Map(items.into_iter().map(entry).collect::<Option<_>>()?))
    }

    /// A number, `True`, `False` or `None`.
    fn word(&mut self) -> Option<Data> {
        let length = self.rest.find(|c| ",:)]}#".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(length);
        let word = word.trim_end_matches([' ', '\t']);
        self.rest = rest;
        let value = match word {
            "True" => Value::Bool(true),
            "False" => Value::Bool(false),
            "None" => Value::Null,
            _ => number(word)?,
        };
        Some(Data::Typed { value, spelled: word.into() })
    }

    /// Consumes nothing if no whole string comes next.
    fn string(&mut self) -> Option<String> {
        let start = self.rest.trim_start_matches([' ', '\t']);
        let quoted = start.trim_start_matches(['r', 'R', 'b', 'B', 'u', 'U']);
        let prefix = start[..start.len() - quoted.len()].to_lowercase();
        ["", "r", "b", "u", "rb", "br"].contains(&prefix.as_str()).then_some(())?;
        let quote =
            ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| quoted.starts_with(quote))?;
        let mut characters = quoted[quote.len()..].chars();
        let mut text = String::new();
        while !characters.as_str().starts_with(quote) {
            match characters.next()? {
                '\\' if prefix.contains('r') => text.extend(['\\', characters.next()?]),
                '\\' => unescape(&mut characters, &mut text)?,
                plain => text.push(plain),
            }
        }
        self.rest = &characters.as_str()[quote.len()..];
        Some(text)
    }
}

/// Reads what follows a backslash.
fn unescape(characters: &mut std::str::Chars, text: &mut String) -> Option<()> {
    let rest = characters.as_str();
    let (digits, radix) = match characters.next()? {
        'x' => (1..3, 16),
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        '0'..='7' => (0..rest.chars().take(3).take_while(|c| c.is_digit(8)).count(), 8),
        other => {
            match "abfnrtv\\'\"".find(other) {
                Some(at) => text.push_str(&"\x07\x08\x0c\n\r\t\x0b\\'\""[at..=at]),
                None => text.extend(['\\', other]),
            }
            return Some(());
        }
    };
    text.push(char::from_u32(u32::from_str_radix(rest.get(digits.clone())?, radix).ok()?)?);
    *characters = rest[digits.end..].chars();
    Some(())
}

fn number(word: &str) -> Option<Value> {
    let sign: i8 = if word.starts_with('-') { -1 } else { 1 };
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word).trim_start().to_lowercase();
    unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.').then_some(())?;
    let radix = match unsigned.get(..2) {
        Some("0x") => 16,
        Some("0o") => 8,
        Some("0b") => 2,
        _ => 10,
    };
    let body = match radix {
        10 => &unsigned,
        _ => unsigned[2..].strip_prefix('_').unwrap_or(&unsigned[2..]),
    };
    // An underscore must have a digit on each side.
    let is_digit = |c: char| c.is_digit(radix);
    let underscores_fit = body
        .match_indices('_')
        .all(|(at, _)| body[..at].ends_with(is_digit) && body[at + 1..].starts_with(is_digit));
    let digits = underscores_fit.then(|| body.replace('_', ""))?;
    if !digits.chars().all(is_digit) {
        let size: f64 = digits.parse().ok().filter(|_| radix == 10)?;
        return Some(Value::Float(f64::from(sign) * size));
    }
    let number = i128::from(sign) * i128::from_str_radix(&digits, radix).ok()?;
    (radix != 10 || number == 0 || !digits.starts_with('0')).then_some(())?;
    Some(number.into())
}
