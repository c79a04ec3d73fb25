//! Modules that download and call.

mod get_url;
mod git;
mod request;
mod response;
#[cfg(test)]
mod tests;
mod uri;
mod url;

pub use request::{Client, Request};
pub use response::Response;
pub use url::Url;

use super::Spec;

pub const MODULES: &[Spec] =
    &[Spec::of::<get_url::GetUrl>(), Spec::of::<git::Git>(), Spec::of::<uri::Uri>()];
