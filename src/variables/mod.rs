//! Typed variables of an inventory, each defined once.
//!
//! The macro `variables!` makes a struct of definitions. The same definitions give its reader, the
//! JSON Schema, "did you mean" and the reference page.

mod definition;
pub mod form;
mod misspelt;
mod reader;
mod reading;
mod schema;
pub mod settings;
mod variable;

pub(crate) use self::definition::variables;
pub use self::definition::{Definition, Filler, Variables};
pub use self::form::{Form, Shape, is_word};
pub use self::misspelt::{is_slip, meant, misspelt};
pub use self::reader::Reader;
pub use self::reading::{Reading, Sources};
pub use self::schema::schema;
pub use self::variable::{Declared, Entry, Variable};
