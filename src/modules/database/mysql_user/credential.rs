//! How an account proves who it is.

use sha1::{Digest, Sha1};

use crate::modules::database::sql::{identifier, literal};
use crate::secret::Secret;

const NATIVE: &str = "mysql_native_password";

pub enum Credential {
    /// A plugin, with what it stores for the account.
    Stored { plugin: String, stored: Option<Secret> },
    /// A password that only the server can hash, with a salt of its own choice.
    Salted { plugin: String, password: Secret },
}

impl Credential {
    /// The server gets only the hash, so the password is in none of its logs.
    pub fn password(password: &Secret) -> Self {
        let hash = hex::encode_upper(Sha1::digest(Sha1::digest(password.expose())));
        Self::hash(&Secret::new(format!("*{hash}")))
    }

    pub fn hash(hash: &Secret) -> Self {
        Self::Stored { plugin: NATIVE.into(), stored: Some(hash.clone()) }
    }

    pub fn of_plugin(plugin: &str, stored: Option<&Secret>, password: Option<&Secret>) -> Self {
        match (plugin, password) {
            (NATIVE, Some(password)) => Self::password(password),
            ("pam", Some(service)) => {
                Self::Stored { plugin: plugin.into(), stored: Some(service.clone()) }
            }
            (_, Some(password)) => {
                Self::Salted { plugin: plugin.into(), password: password.clone() }
            }
            (_, None) => Self::Stored { plugin: plugin.into(), stored: stored.cloned() },
        }
    }

    pub fn sql(&self) -> String {
        match self {
            Self::Stored { plugin, stored } => {
                let stored = stored.iter().map(|text| format!(" AS {}", literal(text.expose())));
                format!("IDENTIFIED WITH {}{}", identifier(plugin), stored.collect::<String>())
            }
            Self::Salted { plugin, password } => {
                let password = literal(password.expose());
                // The first two are MariaDB's, and the rest MySQL's.
                match &**plugin {
                    "ed25519" | "parsec" => {
                        format!("IDENTIFIED WITH {plugin} USING PASSWORD({password})")
                    }
                    _ => format!("IDENTIFIED WITH {} BY {password}", identifier(plugin)),
                }
            }
        }
    }

    /// Whether an account with this definition is known to have it.
    pub fn is_in(&self, definition: &str) -> bool {
        let Self::Stored { plugin, stored } = self else { return false };
        let is_native = plugin == NATIVE && definition.contains("IDENTIFIED BY PASSWORD");
        let has_plugin = definition.split([' ', '\'', '`']).any(|word| word == plugin);
        (is_native || has_plugin)
            && stored.iter().all(|text| definition.contains(&literal(text.expose())))
    }
}
