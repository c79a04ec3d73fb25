//! Structs whose fields are an inventory's variables, or the keys of one.

use anyhow::Result;
use itertools::Itertools;

use super::{Declared, Form, Shape, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::value::Value;

/// A variable, or a key in one.
#[derive(Clone)]
pub struct Definition {
    pub name: &'static str,
    pub shape: Shape,
    /// In Markdown.
    pub meaning: &'static str,
    /// What holds if it is not set, in Markdown.
    pub without_it: Option<String>,
}

impl Definition {
    /// `doc` is the meaning. After `Without it:` it may say what no constant default can.
    pub fn new(name: &'static str, shape: Shape, doc: &'static str) -> Self {
        let (meaning, without_it) = match doc.split_once("Without it:") {
            Some((meaning, rest)) => (meaning, Some(rest.trim().into())),
            None => (doc, None),
        };
        Self { name, shape, meaning: meaning.trim(), without_it }
    }

    pub fn of<T>(name: &'static str, form: Form<T>, doc: &'static str, default: Value) -> Self {
        let constant = match default {
            Value::Null => form.is_required.then(|| "Required".into()),
            Value::Bool(flag) => Some(format!("`{flag}`")),
            Value::List(items) => Some(items.iter().map(|it| format!("`{it}`")).join(", ")),
            one => Some(format!("`{one}`")),
        };
        let described = Self::new(name, form.shape, doc);
        Self { without_it: described.without_it.or(constant), ..described }
    }
}

/// What `variables!` implements.
pub trait Variables: Sized {
    fn definitions() -> Vec<Definition>;

    fn fill(filler: &mut Filler) -> Self;

    /// Reads the keys of a mapping, and refuses any other.
    fn of(mapping: &Variable) -> Result<Self, Diagnostic> {
        Self::of_owner(mapping, &format!("`{}`", mapping.name))
    }

    /// As [`Self::of`], with an `owner` such as "a user" to stand for the mapping in the refusal.
    fn of_owner(mapping: &Variable, owner: &str) -> Result<Self, Diagnostic> {
        let keys = Self::definitions().iter().map(|it| it.name).collect_vec();
        if let Some(unknown) = mapping.entries()?.iter().find(|it| !keys.contains(&&*it.key)) {
            let found = unknown.error(format!("{owner} has no `{}`", unknown.key));
            let found = found.with_hint(format!("the keys are {}", keys.join(", ")));
            return Err(found.suggesting(&unknown.key, keys));
        }
        Self::of_known_keys(mapping)
    }

    /// What is no mapping has no keys, and so gives the defaults.
    fn of_known_keys(mapping: &Variable) -> Result<Self, Diagnostic> {
        let mut found = Diagnostics::default();
        let get = &|key: &str| Ok(mapping.get(key));
        let read = Self::fill(&mut Filler { get, mapping: Some(mapping), found: &mut found });
        found.into_iter().next().map_or(Ok(read), Err)
    }
}

/// Fills the fields of one struct, and collects what is wrong with them.
pub struct Filler<'a> {
    pub(super) get: &'a dyn Fn(&str) -> Result<Option<Variable>>,
    /// The variable whose keys the fields are.
    pub(super) mapping: Option<&'a Variable>,
    pub(super) found: &'a mut Diagnostics,
}

impl Filler<'_> {
    /// A value that is wrong gives way to the default, so that the other checks can go on.
    pub fn field<T, Field: Holds<T> + Default>(
        &mut self,
        name: &str,
        form: impl Fn() -> Form<T>,
        default: Value,
    ) -> Field {
        let given = self.found.keep((self.get)(name)).flatten();
        if let Some(mapping) = self.mapping.filter(|_| given.is_none() && form().is_required) {
            self.found.push(mapping.error(&format!("needs `{name}`")));
        }
        let mut candidates = given.into_iter().chain(Variable::new(name, default, None));
        let read = |it: Variable| Some(Field::hold(self.found.keep(form().read(&it))?, &it));
        candidates.find_map(read).unwrap_or_default()
    }
}

/// The type of a field whose form reads a `T`.
pub trait Holds<T> {
    fn hold(value: T, variable: &Variable) -> Self;
}

impl<T> Holds<T> for T {
    fn hold(value: T, _: &Variable) -> Self {
        value
    }
}

impl<T> Holds<T> for Option<T> {
    fn hold(value: T, _: &Variable) -> Self {
        Some(value)
    }
}

impl<T> Holds<T> for Declared<T> {
    fn hold(value: T, variable: &Variable) -> Self {
        Declared { value, place: variable.place.clone() }
    }
}

impl<T> Holds<T> for Option<Declared<T>> {
    fn hold(value: T, variable: &Variable) -> Self {
        Some(Declared { value, place: variable.place.clone() })
    }
}

/// Defines a struct and implements [`Variables`] for it. Each field is a variable:
///
/// ```text
/// /// Its meaning, for the reference page and for editors
/// name: Type = DEFAULT => FORM,
/// ```
///
/// The default is optional, and is written as an inventory would write it. `name as "key"` gives a
/// key that Rust cannot spell. The variables under `for roles` are left to the roles, which
/// evaluate them later, with the host's facts.
macro_rules! variables {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $type:ident {$(
            $(#[doc = $doc:literal])+
            $field_visibility:vis $field:ident $(as $key:literal)?: $held:ty $(= $default:expr)?
                => $form:expr,
        )*}
        $(for roles {$($(#[doc = $later_doc:literal])+ $later:ident => $later_form:expr,)+})?
    ) => {
        $(#[$attribute])*
        $visibility struct $type {$($(#[doc = $doc])+ $field_visibility $field: $held,)*}

        impl $crate::variables::Variables for $type {
            fn definitions() -> Vec<$crate::variables::Definition> {
                use $crate::variables::Definition;
                vec![
                    $(Definition::of(
                        variables!(@key $field $($key)?),
                        $form,
                        concat!($($doc),+),
                        variables!(@default $($default)?),
                    ),)*
                    $($(Definition::new(
                        stringify!($later),
                        $later_form.shape,
                        concat!($($later_doc),+),
                    ),)+)?
                ]
            }

            fn fill(_filler: &mut $crate::variables::Filler) -> Self {
                Self {$(
                    $field: _filler.field(
                        variables!(@key $field $($key)?),
                        || $form,
                        variables!(@default $($default)?),
                    ),
                )*}
            }
        }
    };
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:literal) => { $key };
    (@default) => { $crate::value::Value::Null };
    (@default $default:expr) => { $crate::value::Value::from($default) };
}
pub(crate) use variables;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::variables::form::{count, list, text};

    variables! {
        #[derive(Debug, PartialEq)]
        struct Mount {
            /// What to mount
            source: String => text().required(),
            /// Its filesystem
            kind as "type": String = "nfs" => text(),
            /// How often to try.
            /// Without it: For ever
            tries: Option<u32> => count(9),
            /// Mount options
            options: Vec<String> = vec!["hard", "nodev"] => list(text()),
        }
    }

    fn read(value: serde_json::Value) -> Result<Mount, String> {
        let variable = Variable::new("mount", value.into(), None).unwrap();
        Mount::of(&variable).map_err(|found| found.message.clone())
    }

    #[test]
    fn a_key_that_is_absent_or_null_gets_its_default() {
        let mount = read(json!({ "source": "nas:/a", "type": null, "options": "ro" })).unwrap();
        assert_eq!((&*mount.source, &*mount.kind, mount.tries), ("nas:/a", "nfs", None));
        assert_eq!(mount.options, ["ro"]);
    }

    #[test]
    fn a_missing_unknown_or_wrong_key_is_refused() {
        for (value, expected) in [
            (json!({}), "`mount` needs `source`"),
            (json!({ "source": "a", "kind": "b" }), "`mount` has no `kind`"),
            (
                json!({ "source": "a", "tries": 0 }),
                "`mount.tries` must be a whole number from 1 to 9",
            ),
        ] {
            assert_eq!(read(value), Err(expected.into()));
        }
    }

    #[test]
    fn the_definitions_say_what_holds_without_a_key() {
        let all = Mount::definitions().into_iter();
        let rows = all.map(|it| format!("{}|{}|{}", it.name, it.meaning, it.without_it.unwrap()));
        let expected = [
            "source|What to mount|Required",
            "type|Its filesystem|`nfs`",
            "tries|How often to try.|For ever",
            "options|Mount options|`hard`, `nodev`",
        ];
        assert_eq!(rows.collect_vec(), expected);
    }
}
