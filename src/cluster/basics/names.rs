//! A host has one name in the inventory and another in Slurm.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl<T: Into<Arc<str>>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                self
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

name! {
    /// A host as the inventory names it, such as `gpu01.example.org`.
    HostName
}

name! {
    /// A host as Slurm names it, such as `gpu01`.
    NodeName
}

impl HostName {
    pub fn node_name(&self) -> NodeName {
        short_name(self).into()
    }

    /// For the engine and the report, which know no other kind of name.
    pub fn untyped(&self) -> Arc<str> {
        Arc::clone(&self.0)
    }
}

/// Lets a node's name, and not a host's, look up what was parsed from Slurm's files.
impl indexmap::Equivalent<String> for NodeName {
    fn equivalent(&self, key: &String) -> bool {
        *self.0 == **key
    }
}

/// The part of a name before its first dot.
pub fn short_name(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}
