//! A line of an authorized_keys file.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

#[derive(Clone, Debug)]
pub struct PublicKey {
    pub options: Vec<String>,
    pub kind: String,
    pub blob: String,
    pub comment: String,
}

impl PublicKey {
    pub fn parse(line: &str) -> Option<Self> {
        let words = split_unquoted(line.trim(), |c| c == ' ' || c == '\t');
        let is_kind = |word: &&str| ["ssh-", "ecdsa-", "sk-"].iter().any(|p| word.starts_with(p));
        let at = words.iter().take(2).position(is_kind).filter(|_| !words[0].starts_with('#'))?;
        let blob = *words.get(at + 1)?;
        let is_base64 = blob.bytes().all(|c| c.is_ascii_alphanumeric() || b"+/=".contains(&c));
        is_base64.then(|| Self {
            options: words[..at].iter().flat_map(|options| Self::options(options)).collect(),
            kind: words[at].into(),
            blob: blob.into(),
            comment: words[at + 2..].join(" "),
        })
    }

    /// Whether it is a series of fields, each after its length, of which the first is the key's kind.
    pub fn is_whole(&self) -> bool {
        let Ok(blob) = STANDARD.decode(&self.blob) else { return false };
        let (mut rest, mut fields) = (&blob[..], Vec::new());
        while let Some((length, after)) = rest.split_first_chunk() {
            let Some((field, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize)
            else {
                return false;
            };
            fields.push(field);
            rest = after;
        }
        rest.is_empty() && matches!(fields[..], [kind, _, ..] if kind == self.kind.as_bytes())
    }

    /// From `no-pty,from="a,b"`.
    pub fn options(text: &str) -> Vec<String> {
        split_unquoted(text, |c| c == ',').into_iter().map(|option| option.trim().into()).collect()
    }

    /// The order of options means nothing.
    pub fn is_same_line(&self, other: &Self) -> bool {
        (&self.kind, &self.blob, &self.comment) == (&other.kind, &other.blob, &other.comment)
            && itertools::sorted(&self.options).eq(itertools::sorted(&other.options))
    }

    /// Enough to recognise it in a plan.
    pub fn label(&self) -> String {
        match &*self.comment {
            "" => format!("{} ...{}", self.kind, &self.blob[self.blob.len().saturating_sub(12)..]),
            comment => format!("{} {comment}", self.kind),
        }
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { options, kind, blob, comment } = self;
        f.write_str(format!("{} {kind} {blob} {comment}", options.join(",")).trim())
    }
}

fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let (mut is_quoted, mut previous) = (false, ' ');
    let splits = |c: char| {
        is_quoted ^= c == '"' && previous != '\\';
        previous = c;
        !is_quoted && is_separator(c)
    };
    text.split(splits).filter(|part| !part.is_empty()).collect()
}
