//! Runs rewritten templates: the filters that [`super::compile`] writes calls to.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use minijinja::value::{Kwargs, Object, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, State};

use super::call::{Arguments, Registry};
use super::compile::Form;
use super::context::Context;
use super::fault::{Fault, Result, fail};
use super::filters::FILTERS;
use super::functions::FUNCTIONS;
use super::library::Template;
use super::limits::{ITEMS_PER_STEP, MAX_STEPS, check_items, check_text, with_stack};
use super::object::{
    Entries, IntoObj, List, Obj, View, as_int, as_key, as_str, get, get_or_undefined, is_undefined,
    items, one_or_many, operate, slice, text, truth, view,
};
use super::output::{Output, restore_newlines};
use super::predicates::TESTS;
use super::{file, methods};
use crate::diagnostic::Place;
use crate::sync::lock;
use crate::value::Key;

/// The name under which a template's filters find its [`Frame`].
const FRAME: &str = "__frame";

/// One running template, with everything that it includes.
struct Frame {
    context: Arc<Context>,
    template: Arc<Template>,
    place: Place,
    /// Each variable is read once, so a change to a list lasts until the template ends.
    variables: Mutex<HashMap<Box<str>, Obj>>,
    included: Mutex<HashMap<Box<str>, Option<Obj>>>,
    /// The template's own output, then that of each macro or block that is running.
    outputs: Mutex<Vec<Output>>,
}

/// `newline` is what ends the lines that are put back at the end.
pub fn render(
    context: &Arc<Context>,
    template: &Arc<Template>,
    place: &Place,
    newline: &str,
) -> Result<Obj> {
    let compiled = &template.compiled;
    compiled.code.as_ref().map_err(|problem| compiled.locate(problem, place))?;
    let frame = Arc::new(Frame {
        context: Arc::clone(context),
        template: Arc::clone(template),
        place: place.clone(),
        variables: Mutex::default(),
        included: Mutex::default(),
        outputs: Mutex::new(vec![Output::Empty]),
    });
    let library = context.run.templar.library();
    let run = || {
        let root = Obj::from_dyn_object(Arc::clone(&frame));
        let result =
            library.environment.get_template(&template.name).and_then(|it| it.render(root));
        result.map_err(|error| library.locate(error, place))
    };
    context.run.nested(run).map_err(|fault| fault.at(|| place.clone()))?;
    let value = frame.end();
    if !lock(&frame.outputs).is_empty() {
        fail!("`break` and `continue` cannot leave a `set` or `filter` block");
    }
    Ok(restore_newlines(value, compiled.trailing_newlines, newline))
}

pub fn environment() -> Environment<'static> {
    let mut jinja = Environment::empty();
    jinja.set_fuel(Some(MAX_STEPS));
    jinja.set_debug(false);
    jinja.set_auto_reload(false);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    for &(name, operation) in OPERATIONS {
        jinja.add_filter(name, move |state: &mut State, values: Rest<ValueOrKwargs>| {
            Ok::<_, Error>(operation(state, &values.into_values())?)
        });
    }
    // These two run macros, whose errors already have a place.
    jinja.add_filter("_call", call);
    jinja.add_filter("_method", method);
    jinja
}

/// Takes the filtered value and then the arguments, as many as the compiler writes.
type Operation = fn(&mut State, &[Obj]) -> Result<Obj>;

const OPERATIONS: &[(&str, Operation)] = &[
    ("_var", |state, values| match values[0].is_undefined() {
        true => Ok(frame(state)?.variable(as_str(&values[1])?)),
        false => Ok(values[0].clone()),
    }),
    ("_missing", |_, values| Ok(Fault::no_variable(as_str(&values[0])?).obj())),
    ("_get", |_, values| attribute(&values[0], &values[1], as_str(&values[2])?)),
    ("_slice", |_, values| {
        let bound = |at: usize| (!values[at].is_none()).then(|| as_int(&values[at])).transpose();
        match is_undefined(&values[0]) {
            true => Ok(values[0].clone()),
            false => slice(&values[0], [bound(1)?, bound(2)?, bound(3)?]),
        }
    }),
    ("_list", |_, values| Ok(List::new(values[0].try_iter()?.collect()).obj())),
    ("_tuple", |_, values| Ok(List::tuple(values[0].try_iter()?.collect()).obj())),
    ("_dict", |_, values| {
        let pairs = itertools::Itertools::tuples(values[0].try_iter()?);
        Ok(pairs.map(|(key, value)| Ok((as_key(&key)?, value))).collect::<Result<Entries>>()?.obj())
    }),
    ("_use", |_, values| view(&values[0]).map(|_| values[0].clone())),
    ("_not", |_, values| Ok((!truth(&values[0])?).obj())),
    ("_negate", |_, values| operate(&0.into(), "-", &values[0])),
    ("_op", |state, values| {
        charge(state, &values[2])?;
        let result = operate(&values[0], as_str(&values[1])?, &values[2])?;
        charge(state, &result).map(|()| result)
    }),
    ("_chain", |_, values| {
        for link in values.windows(3).step_by(2) {
            if !operate(&link[0], as_str(&link[1])?, &link[2])?.is_true() {
                return Ok(false.obj());
            }
        }
        Ok(true.obj())
    }),
    ("_filter", |state, values| apply(state, &FILTERS, values)),
    ("_test", |state, values| apply(state, &TESTS, values)),
    ("_each", |_, values| items(&values[0])?.iter().map(|it| unpack(it, &values[1])).collect()),
    ("_unpack", |_, values| unpack(&values[0], &values[1])),
    ("_put", |state, values| frame(state)?.put(&values[0])),
    ("_begin", |state, _| Ok(frame(state)?.begin())),
    ("_end", |state, _| Ok(frame(state)?.end())),
    ("_drop", |_, values| view(&values[0]).map(|_| "".obj())),
    ("_render", |state, values| {
        let frame = frame(state)?;
        Ok(text(&frame.context.render(as_str(&values[0])?, Form::Inline, &frame.place)?)?.obj())
    }),
    ("_find", |state, values| frame(state)?.find(&values[0], values[1].is_true())),
];

fn frame(state: &State) -> Result<Arc<Frame>> {
    let frame = state.lookup(FRAME).and_then(|frame| frame.downcast_object());
    frame.ok_or_else(|| Fault::new(format!("the name `{FRAME}` is reserved")))
}

/// Counts the work of making or searching a list, and bounds what was made.
fn charge(state: &State, value: &Obj) -> Result<()> {
    let count = value.downcast_object_ref().map_or(0, List::len);
    check_items(count).and(check_text(value.as_str().map_or(0, str::len)))?;
    Ok(state.consume_fuel((count / ITEMS_PER_STEP) as u64)?)
}

fn attribute(owner: &Obj, key: &Obj, spelled: &str) -> Result<Obj> {
    match get(owner, key)? {
        Some(found) => Ok(found),
        None if spelled.is_empty() => get_or_undefined(owner, key),
        None => {
            let key = text(key)?;
            let detail = match spelled.contains(&*key) {
                true => String::new(),
                false => format!(": there is no `{key}`"),
            };
            Ok(Fault::undefined(format!("`{spelled}` is undefined{detail}")).obj())
        }
    }
}

/// Prepares a value to be assigned to several names.
fn unpack(value: &Obj, shape: &Obj) -> Result<Obj> {
    let Some(wanted) = shape.len() else { return Ok(value.clone()) };
    let parts = items(value)?;
    if parts.len() != wanted {
        fail!("expected {wanted} values to unpack, found {}", parts.len());
    }
    parts.iter().zip(shape.try_iter()?).map(|(part, shape)| unpack(part, &shape)).collect()
}

fn apply(state: &State, registry: &Registry, values: &[Obj]) -> Result<Obj> {
    let builtin = registry.find(as_str(&values[1])?)?;
    let result =
        builtin.apply(&frame(state)?.context, &values[0], &Arguments::new(&values[2..])?)?;
    charge(state, &result).map(|()| result)
}

type Called = std::result::Result<Obj, Error>;

fn call(state: &mut State, callee: &Obj, name: &str, values: Rest<ValueOrKwargs>) -> Called {
    let values = values.into_values();
    match FUNCTIONS.get(name) {
        Some(function) if callee.is_undefined() || !matches!(view(callee), Ok(View::Other)) => {
            let result =
                function.call(&frame(state)?.context, callee, &Arguments::new(&values)?)?;
            charge(state, &result)?;
            Ok(result)
        }
        None if callee.is_undefined() => Err(Fault::no_variable(name).into()),
        _ => call_macro(state, callee, values),
    }
}

fn method(state: &mut State, owner: &Obj, name: &str, values: Rest<ValueOrKwargs>) -> Called {
    let values = values.into_values();
    if is_undefined(owner) {
        return Ok(owner.clone());
    }
    // A macro of an imported template, or one of `loop`'s methods.
    if let View::Other = view(owner)? {
        return match get(owner, &name.obj())? {
            Some(callee) => call_macro(state, &callee, values),
            None if values.is_empty() && name == "cycle" => {
                Err(Fault::new("nothing to cycle").into())
            }
            None => owner.call_method(state, name, &values),
        };
    }
    let result = methods::call(&frame(state)?.context, state, owner, name, &values)?;
    charge(state, &result)?;
    Ok(result)
}

fn call_macro(state: &mut State, callee: &Obj, mut values: Vec<Obj>) -> Called {
    let parameters = match view(callee)? {
        View::Other => callee.get_attr("arguments")?,
        other => return Err(other.instead_of("a macro").into()),
    };
    if parameters.is_undefined() {
        return callee.call(state, &values);
    }
    let parameters: Vec<_> = parameters.try_iter()?.map(|name| name.to_string()).collect();
    if let [declared @ .., _, last] = &parameters[..]
        && last == "kwargs"
    {
        values = collect_surplus(Arguments::new(&values)?, declared);
    }
    let frame = frame(state)?;
    frame.begin();
    with_stack(|| callee.call(state, &values))?;
    Ok(frame.end())
}

/// Passes the arguments that a macro does not declare as `varargs` and `kwargs`.
fn collect_surplus(
    Arguments { mut positional, named }: Arguments,
    declared: &[String],
) -> Vec<Obj> {
    let varargs = positional.split_off(declared.len().min(positional.len()));
    let (mut named, kwargs): (Vec<_>, Vec<_>) =
        named.into_iter().partition(|(name, _)| declared.contains(name));
    let kwargs: Entries =
        kwargs.into_iter().map(|(name, value)| (Key::from(name), value)).collect();
    named.extend([("varargs".into(), List::tuple(varargs).obj()), ("kwargs".into(), kwargs.obj())]);
    positional.push(Kwargs::from_iter(named).into());
    positional
}

impl Frame {
    fn variable(&self, name: &str) -> Obj {
        if let Some(value) = lock(&self.variables).get(name) {
            return value.clone();
        }
        let value = self.context.variable(name).unwrap_or_else(|| Fault::no_variable(name).obj());
        lock(&self.variables).insert(name.into(), value.clone());
        value
    }

    fn put(&self, value: &Obj) -> Result<Obj> {
        lock(&self.outputs).last_mut().map_or(Ok(()), |output| output.put(value))?;
        Ok("".obj())
    }

    fn begin(&self) -> Obj {
        lock(&self.outputs).push(Output::Empty);
        "".obj()
    }

    fn end(&self) -> Obj {
        lock(&self.outputs).pop().unwrap_or_default().into_value()
    }

    /// minijinja's name for the first of `names` that exists.
    fn find(&self, names: &Obj, optional: bool) -> Result<Obj> {
        for name in one_or_many(names)? {
            let name = as_str(&name)?;
            let mut included = lock(&self.included);
            if !included.contains_key(name) {
                included.insert(name.into(), self.load(name)?);
            }
            if let Some(found) = &included[name] {
                return Ok(found.clone());
            }
        }
        if !optional {
            fail!("cannot find the template `{}`", text(names)?);
        }
        Ok(Obj::from(Vec::<Obj>::new()))
    }

    fn load(&self, name: &str) -> Result<Option<Obj>> {
        let Some(file) = file::find(&self.context, name, &self.template.compiled.syntax)? else {
            return Ok(None);
        };
        let compiled = &file.template.compiled;
        compiled.code.as_ref().map_err(|problem| compiled.locate(problem, &file.place))?;
        Ok(Some(file.template.name.as_str().obj()))
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Frame")
    }
}

/// minijinja's root scope. Variables are not in it: `_var` looks up whatever is not local.
impl Object for Frame {
    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Obj> {
        (name == FRAME).then(|| Obj::from_dyn_object(Arc::clone(self)))
    }
}
