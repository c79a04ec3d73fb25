//! Filters for URLs and HTML.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Result, fail};
use crate::template::object::{Dict, View, as_dict, is_undefined, text, view};
use crate::value::{Map, Value};

pub static FILTERS: &[Builtin] = builtins! {
    "escape" | "e" | "forceescape" ("") => |c| Ok(escape(&c.text()?)),
    "safe" ("") => |c| c.text(),
    "striptags" ("") => |c| Ok(minijinja_contrib::filters::striptags(c.text()?.into())),
    "xmlattr" ("autospace") => xmlattr,
    "urlencode" ("") => urlencode,
    "urldecode" ("") => |c| Ok(decode(&c.text()?)),
    "urlsplit" ("query") => |c| {
        let mut parts = split_url(&c.text()?);
        match &*c.text_or("query", "")? {
            "" => Ok(parts.into()),
            name => match parts.swap_remove(name) {
                Some(part) => Ok(part),
                None => fail!("a URL has no part `{name}`"),
            },
        }
    },
};

fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    entities.into_iter().fold(text.into(), |text, (plain, entity)| text.replace(plain, entity))
}

fn xmlattr(call: &Call) -> Result<String> {
    let mut attributes = String::new();
    for (name, value) in as_dict(call.input)?.entries() {
        if !value.is_none() && !is_undefined(&value) {
            attributes += &format!(" {}=\"{}\"", escape(&name.to_string()), escape(&text(&value)?));
        }
    }
    Ok(if call.flag_or("autospace", true)? { attributes } else { attributes.trim_start().into() })
}

fn urlencode(call: &Call) -> Result<String> {
    let encode = |text: &str, keep: &[u8]| {
        let byte = |byte: u8| match byte.is_ascii_alphanumeric() || keep.contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        text.bytes().map(byte).collect::<String>()
    };
    if !matches!(view(call.input)?, View::Dict(_) | View::List(_)) {
        return Ok(encode(&call.text()?, b"_.-~/"));
    }
    let field = |text: &str| encode(text, b"_.-~ ").replace(' ', "+");
    let fields = Dict::entries_of(call.input)?
        .into_iter()
        .map(|(name, value)| Ok(format!("{}={}", field(&name.to_string()), field(&text(&value)?))));
    fields.process_results(|mut fields| fields.join("&"))
}

fn decode(text: &str) -> String {
    let text = text.replace('+', " ");
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .split_at_checked(2)
            .and_then(|(code, rest)| Some((hex::decode(code).ok()?, rest)))
        {
            Some((byte, rest)) => bytes.extend(byte.into_iter().chain(rest.bytes())),
            None => bytes.extend(format!("%{piece}").bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// The parts that Python's `urlsplit` gives.
pub fn split_url(url: &str) -> Map {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?xs) ^(?: (?<scheme> [A-Za-z][-+.A-Za-z0-9]* ) : )?
              (?: // (?<netloc>
                (?: (?<username> [^/?\#:]* ) (?: : (?<password> [^/?\#]* ) )? @ )?
                (?<hostname> \[ [^\]/]* \] | [^/?\#:]* ) (?: : (?<port> [^/?\#]* ) )? ) )?
              (?<path> [^?\#]* ) (?: \? (?<query> [^\#]* ) )? (?: \# (?<fragment> .* ) )?",
        )
        .expect("a valid pattern")
    });
    let found = URL.captures(url);
    let part = |name| found.as_ref().and_then(|found| found.name(name)).map(|part| part.as_str());
    let text = |name| Value::from(part(name).unwrap_or_default());
    let host = part("hostname").filter(|host| !host.is_empty());
    Map::new()
        .with("fragment", text("fragment"))
        .with("hostname", host.map(|host| host.trim_matches(['[', ']']).to_lowercase()))
        .with("netloc", text("netloc"))
        .with("password", part("password"))
        .with("path", text("path"))
        .with("port", part("port").and_then(|port| port.parse::<u16>().ok()))
        .with("query", text("query"))
        .with("scheme", part("scheme").unwrap_or_default().to_lowercase())
        .with("username", part("username"))
}
