//! The forms that a value can have. Each knows both how to read it and how to describe it.

use std::str::FromStr;

use itertools::Itertools;

use super::{Definition, Entry, Variable, Variables};
use crate::diagnostic::Diagnostic;
use crate::modules::PublicKey;
use crate::slurm::accounting::keys::Key;
use crate::slurm::keys::Section;

/// How a value can be written, as far as an editor can tell.
#[derive(Clone)]
pub enum Shape {
    /// Any one value. A version or a time is text, however YAML would read it.
    Text,
    Secret,
    Flag,
    /// A whole number from 1 on.
    Count,
    OneOf(Vec<&'static str>),
    /// A single value is a list of one.
    List(Box<Shape>),
    /// A mapping whose keys the admin chooses.
    Named(Box<Shape>),
    /// A mapping with these keys and no others.
    Fields(Vec<Definition>),
    /// A mapping with these keys, and with Slurm's own of a line or a file.
    SlurmKeys(Vec<Definition>, Section),
    /// A mapping with these keys, and with these of sacctmgr's.
    Limits(Vec<Definition>, &'static [Key]),
    Either(Vec<Shape>),
}

impl Shape {
    pub fn list(self) -> Self {
        Self::List(self.into())
    }

    pub fn named(self) -> Self {
        Self::Named(self.into())
    }

    pub fn or(self, other: Self) -> Self {
        Self::Either(vec![self, other])
    }
}

type Read<T> = dyn Fn(&Variable) -> Result<T, Diagnostic>;

pub struct Form<T> {
    pub shape: Shape,
    pub(super) is_required: bool,
    read: Box<Read<T>>,
}

impl<T> Form<T> {
    pub fn new(shape: Shape, read: impl Fn(&Variable) -> Result<T, Diagnostic> + 'static) -> Self {
        Self { shape, is_required: false, read: Box::new(read) }
    }

    pub fn read(&self, variable: &Variable) -> Result<T, Diagnostic> {
        (self.read)(variable)
    }

    /// For a key that its mapping must have.
    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Checks or converts what was read.
    pub fn then<U>(self, next: impl Fn(T, &Variable) -> Result<U, Diagnostic> + 'static) -> Form<U>
    where
        T: 'static,
    {
        let Self { shape, read, .. } = self;
        Form::new(shape, move |variable| next(read(variable)?, variable))
    }
}

pub fn flag() -> Form<bool> {
    Form::new(Shape::Flag, Variable::flag)
}

/// A whole number from 1 to `most`.
pub fn count(most: u32) -> Form<u32> {
    Form::new(Shape::Count, move |it| it.count(most))
}

pub fn port() -> Form<u32> {
    count(u16::MAX.into())
}

/// A uid or a gid.
pub fn id() -> Form<u32> {
    count(i32::MAX.unsigned_abs())
}

pub fn text() -> Form<String> {
    Form::new(Shape::Text, Variable::text)
}

/// Text that `is_valid` accepts. `what` describes it.
pub fn text_that(what: &'static str, is_valid: fn(&str) -> bool) -> Form<String> {
    Form::new(Shape::Text, move |it| it.text_that(what, is_valid))
}

/// A word of letters, digits and these `others`. See [`is_word`].
pub fn word(what: &'static str, others: &'static str) -> Form<String> {
    Form::new(Shape::Text, move |it| it.text_that(what, |text| is_word(text, others)))
}

/// Whether it is a word of letters, digits and these other characters, and cannot pass for a flag.
pub fn is_word(text: &str, others: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

pub fn parsed<T: FromStr>(what: &'static str) -> Form<T> {
    Form::new(Shape::Text, move |it| it.parse(what))
}

/// One of two words, which reads as whether it is the first.
pub fn first_of(words: [&'static str; 2]) -> Form<bool> {
    Form::new(Shape::OneOf(words.into()), move |it| {
        let what = words.iter().map(|word| format!("`{word}`")).join(" or ");
        Ok(it.text_that(&what, |text| words.contains(&text))? == words[0])
    })
}

/// One of these names, in any case.
pub fn choice<T: Copy + 'static, const N: usize>(named: [(&'static str, T); N]) -> Form<T> {
    Form::new(Shape::OneOf(named.map(|(name, _)| name).into()), move |variable| {
        let text = variable.text()?;
        let found = named.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&text));
        found.map(|(_, value)| value).ok_or_else(|| {
            let names = named.map(|(name, _)| format!("`{name}`"));
            variable.error(&format!("must be {} or {}", names[..N - 1].join(", "), names[N - 1]))
        })
    })
}

/// Hexadecimal digits, which may stand in groups.
pub fn hex(digits: usize) -> Form<String> {
    text().then(move |text, variable| {
        let text = text.replace(' ', "");
        let is_valid = text.len() == digits && text.chars().all(|c| c.is_ascii_hexdigit());
        let wrong = || variable.error(&format!("must be {digits} hexadecimal digits"));
        is_valid.then_some(text).ok_or_else(wrong)
    })
}

/// Without its last slash. It goes into files that everyone may read, so it holds no password.
pub fn url() -> Form<String> {
    text().then(|text, variable| {
        if text.split('/').nth(2).is_some_and(|authority| authority.contains('@')) {
            // Without its place, whose line would show the password.
            let message = format!("`{}` holds a user name or password", variable.name);
            return Err(Diagnostic::error(message).with_hint(
                "put them in the hosts' /etc/apt/auth.conf.d, or add the repository to their image",
            ));
        }
        let what = "a URL that starts with https://, http:// or file:///";
        let text = variable.text_that(what, |text| {
            ["https://", "http://", "file:///"].iter().any(|it| text.starts_with(it) && text != *it)
                && is_word(text, ":/._-~%+$@=[]")
        })?;
        Ok(text.trim_end_matches('/').into())
    })
}

/// An address, or a network such as `192.0.2.0/24`.
pub fn network() -> Form<String> {
    Form::new(Shape::Text, |variable| {
        let text = variable.text()?;
        let wrong = || variable.error("must be an address, or a network such as 192.0.2.0/24");
        let (address, prefix) = text.split_once('/').map_or((&*text, None), |(a, b)| (a, Some(b)));
        let address: std::net::IpAddr = address.parse().map_err(|_| wrong())?;
        let Some(prefix) = prefix else { return Ok(address.to_string()) };
        let prefix = prefix.parse().map_err(|_| wrong())?;
        if ipnet::IpNet::new(address, prefix).map_err(|_| wrong())?.network() != address {
            let found = variable.error(&format!("is not the start of a /{prefix} network"));
            return Err(found.with_hint(format!("write its first address, or {address} alone")));
        }
        Ok(format!("{address}/{prefix}"))
    })
}

/// Public keys. An item may hold several lines, as `lookup('file', ...)` gives them.
pub fn ssh_keys() -> Form<Vec<String>> {
    let item = text().then(|text, item| {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let keys =
            lines.map(|it| Some(PublicKey::parse(it).filter(PublicKey::is_whole)?.to_string()));
        keys.collect::<Option<Vec<_>>>().ok_or_else(|| {
            // Its line is named and not shown, as it may hold a private key.
            let at = item.place.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
            Diagnostic::error(format!("`{}`{at} is not a whole SSH public key", item.name))
                .with_hint("give the one line of a .pub file, such as `ssh-ed25519 AAAA...`")
        })
    });
    list(item).then(|keys, _| Ok(keys.concat()))
}

pub fn list<T: 'static>(item: Form<T>) -> Form<Vec<T>> {
    let shape = item.shape.clone().list();
    Form::new(shape, move |variable| variable.items().iter().map(|it| item.read(it)).collect())
}

/// A mapping with the keys of `V`.
pub fn fields<V: Variables + 'static>() -> Form<V> {
    Form::new(Shape::Fields(V::definitions()), V::of)
}

/// As [`fields`], for what `true` switches on with its defaults, and `false` off.
pub fn switch<V: Variables + 'static>() -> Form<Option<(V, Variable)>> {
    Form::new(Shape::Flag.or(fields::<V>().shape), |variable| {
        let keys = match variable.flag() {
            Ok(false) => return Ok(None),
            Ok(true) => V::of_known_keys(variable)?,
            Err(_) => V::of(variable)?,
        };
        Ok(Some((keys, variable.clone())))
    })
}

/// A mapping's entries, for a caller that reads each by itself.
pub fn entries(shape: Shape) -> Form<Vec<Entry>> {
    Form::new(shape, Variable::entries)
}

/// The variable itself, for a caller that needs other variables to read it.
pub fn written(shape: Shape) -> Form<Variable> {
    Form::new(shape, |it| Ok(it.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vault::Vault;
    use crate::yaml;

    const KEY: &str =
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f";

    #[test]
    fn keys_are_read_as_they_are_saved_and_a_broken_one_is_not_shown() {
        let keys = |text: &str| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, format!("keys: \"{text}\"")).unwrap();
            let node = yaml::load_vars(file.path(), &Vault::default()).unwrap()["keys"].clone();
            let value = node.spelled().unwrap().into();
            ssh_keys().read(&Variable::new("keys", value, Some(node)).unwrap())
        };
        let saved = keys(&format!("\\uFEFF{KEY}  a\\r\\n# old\\r\\nno-pty {KEY}\\r\\n")).unwrap();
        assert_eq!(saved, [format!("{KEY} a"), format!("no-pty {KEY}")]);
        for broken in
            [&KEY[..KEY.len() - 4], "-----BEGIN OPENSSH PRIVATE KEY-----", "~/.ssh/id.pub"]
        {
            let found = keys(broken).unwrap_err();
            assert!(found.message.contains("not a whole SSH public key") && found.place.is_none());
        }
    }
}
