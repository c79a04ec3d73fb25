//! The variables that an inventory may set, for editors and for "did you mean".
//!
//! `model` reads and checks their values. Tests keep the `table` the same as what it reads, as the
//! roles' defaults, and as `docs/variables.md`.

mod misspelt;
mod schema;
mod table;
#[cfg(test)]
mod tests;

pub use self::misspelt::misspelt;
pub use self::schema::schema;
use crate::cluster::model::book::keys::Key;
use crate::slurm::keys::Section;

/// A variable, or a key in one.
struct Definition {
    name: &'static str,
    shape: Shape,
    meaning: &'static str,
}

enum Shape {
    /// Any one value. A version or a time is text, however YAML would read it.
    Text,
    Secret,
    Flag,
    /// A whole number from 1 on.
    Count,
    OneOf(&'static [&'static str]),
    /// A single value is a list of one.
    List(&'static Shape),
    /// A mapping whose keys the admin chooses.
    Named(&'static Shape),
    /// A mapping with these keys and no others.
    Fields(&'static [Definition]),
    /// Slurm's own keys, and these.
    SlurmKeys(Section, &'static [Definition]),
    /// sacctmgr's keys, and these.
    Limits(&'static [Key], &'static [Definition]),
    Either(&'static [Shape]),
}

fn find(name: &str) -> Option<&'static Definition> {
    table::VARIABLES.iter().find(|it| it.name == name)
}
