//! A URL, kept apart from the credentials that were written in it.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;

use crate::secret::Secret;

/// A user this long, with no password, is taken for an access token.
const SHORTEST_TOKEN: usize = 20;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Url {
    /// Without the credentials.
    pub text: String,
    pub credentials: Option<Credentials>,
}

#[derive(Clone, Debug)]
pub struct Credentials {
    pub user: String,
    pub password: Secret,
}

impl From<String> for Url {
    fn from(text: String) -> Self {
        let text = text.trim();
        let split = || {
            let (scheme, authority, rest) = parts(text)?;
            let (login, host) = authority.rsplit_once('@').filter(|_| !scheme.contains("ssh"))?;
            let login = Some(login).filter(|it| it.contains(':') || it.len() >= SHORTEST_TOKEN)?;
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            crate::secret::conceal(if password.is_empty() { user } else { password });
            let credentials =
                Credentials { user: decode(user), password: Secret::new(decode(password)) };
            Some(Self { text: format!("{scheme}://{host}{rest}"), credentials: Some(credentials) })
        };
        split().unwrap_or_else(|| Self { text: text.to_owned(), credentials: None })
    }
}

impl Url {
    /// Such as `https://example.org:8443`.
    pub fn origin(&self) -> Option<String> {
        parts(&self.text).map(|(scheme, authority, _)| format!("{scheme}://{authority}"))
    }

    pub fn is_http(&self) -> bool {
        parts(&self.text).is_some_and(|(scheme, ..)| scheme.to_lowercase().starts_with("http"))
    }

    /// The last part of the path, as it is written.
    pub fn file_name(&self) -> &str {
        let path = parts(self.without_query()).map_or("", |(.., path)| path);
        path.rsplit('/').next().unwrap_or_default()
    }

    /// For messages: a query may hold a signature or a token.
    pub fn without_query(&self) -> &str {
        self.text.split(['?', '#']).next().unwrap_or_default()
    }

    /// Where a `Location` header leads from here.
    pub fn join(&self, location: &str) -> Self {
        let joined = url::Url::parse(&self.text).and_then(|base| base.join(location));
        Self::from(joined.map_or_else(|_| location.to_owned(), String::from))
    }

    pub fn exposing(&self, Credentials { user, password }: &Credentials) -> String {
        let login = format!("://{}:{}@", encode(user), encode(password.expose()));
        self.text.replacen("://", &login, 1)
    }
}

/// The scheme, the authority, and all that follows, as they are written: git takes forms that are no
/// URLs, and results repeat what the task gave.
fn parts(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) =
        url.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?']))?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    Some((scheme, authority, rest))
}

pub fn encode(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
