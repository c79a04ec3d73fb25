//! Filters for URLs and HTML.

use std::sync::LazyLock;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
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
    "urldecode" ("") => |c| {
        Ok(percent_decode_str(&c.text()?.replace('+', " ")).decode_utf8_lossy().into_owned())
    },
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
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
    const IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
    if !matches!(view(call.input)?, View::Dict(_) | View::List(_)) {
        return Ok(utf8_percent_encode(&call.text()?, IN_PATH).collect());
    }
    let field = |text: &str| utf8_percent_encode(text, RESERVED).to_string().replace("%20", "+");
    let fields = Dict::pairs_of(call.input)?
        .into_iter()
        .map(|(name, value)| Ok(format!("{}={}", field(&name.to_string()), field(&text(&value)?))));
    fields.process_results(|mut fields| fields.join("&"))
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
