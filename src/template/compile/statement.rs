//! Rewrites statements. All output goes to [`crate::template::runtime`], which keeps its type.

use std::mem;

use itertools::Itertools;
use minijinja::machinery::ast::{self, Expr, Stmt};

use super::{Form, Writer, literal};
use crate::template::fault::Fault;

/// Starts to capture output. `none|_end` gives what was captured.
const BEGIN: &str = "{{ none|_begin }}";
const DISCARD: &str = "{{ none|_end|_drop }}";

impl Writer<'_> {
    pub(super) fn template(&mut self, tree: &Stmt) {
        self.statement(tree);
        if self.extends {
            self.write("{% if __child %}{% set __child = false %}");
            self.write(DISCARD);
            self.write("{% endif %}");
        }
    }

    pub(super) fn output(&mut self, expression: &Expr) {
        self.write("{{ ");
        self.piped(expression, "_put");
        self.write(" }}");
    }

    /// Ends the tag that is being written, and writes a body and the tag after it.
    fn body(&mut self, statements: &[Stmt], next_tag: &str) {
        self.write(" %}");
        self.statements(statements);
        self.write(next_tag);
    }

    fn statements(&mut self, statements: &[Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(text) => self.text(text.raw),
            Stmt::EmitExpr(emit) => {
                self.verbatim_strings = self.form == Form::Inline;
                self.output(&emit.expr);
                self.verbatim_strings = false;
            }
            Stmt::ForLoop(each) => self.for_loop(each),
            Stmt::IfCond(condition) => self.branches("if", condition),
            Stmt::WithBlock(with) => {
                self.write("{% with ");
                for (index, (target, value)) in with.assignments.iter().enumerate() {
                    self.write(if index > 0 { "," } else { "" });
                    self.assignment(target, value);
                }
                self.body(&with.body, "{% endwith %}");
            }
            Stmt::Set(set) => {
                self.write("{% set ");
                self.assignment(&set.target, &set.expr);
                self.write(" %}");
            }
            Stmt::SetBlock(set) => {
                self.capture(&set.body);
                self.write(&format!("{{% set {} = ", target(&set.target)));
                match &set.filter {
                    Some(filter) => drop(self.expression(filter)),
                    None => self.write("none|_end"),
                }
                self.write(" %}");
            }
            Stmt::FilterBlock(block) => {
                self.capture(&block.body);
                self.output(&block.filter);
            }
            Stmt::AutoEscape(block) => {
                if block.enabled.as_const().is_none_or(|enabled| enabled.is_true()) {
                    let fault = Fault::new("`autoescape` is not supported: use the `e` filter");
                    let origin = self.absolute(&super::expression::range(block.enabled.span()));
                    self.refusal.get_or_insert((fault, origin));
                }
                self.statements(&block.body);
            }
            Stmt::Block(block) => {
                self.write(&format!("{{% block {}", block.name));
                match block.required {
                    true => self.write(" required %}{% endblock %}"),
                    false => self.body(&block.body, "{% endblock %}"),
                }
            }
            Stmt::Extends(extends) => {
                self.extends = true;
                self.load("extends", &extends.name, false);
                self.write(" %}{% set __child = true %}");
                self.write(BEGIN);
            }
            Stmt::Include(include) => {
                self.load("include", &include.name, include.ignore_missing);
                self.write(" %}");
            }
            Stmt::Import(import) => {
                self.write(BEGIN);
                self.load("import", &import.expr, false);
                self.write(&format!(" as {} %}}{DISCARD}", target(&import.name)));
            }
            Stmt::FromImport(import) => {
                self.write(BEGIN);
                self.load("from", &import.expr, false);
                let mut names = import.names.iter().map(|(name, alias)| {
                    format!("{} as {}", target(name), target(alias.as_ref().unwrap_or(name)))
                });
                self.write(&format!(" import {} %}}{DISCARD}", names.join(",")));
            }
            Stmt::Macro(definition) => self.define(definition),
            Stmt::CallBlock(block) => {
                self.write("{% call");
                self.parameters(&block.macro_decl, "");
                self.write(" (");
                self.piped(&block.call.expr, "_use");
                self.write(")(");
                self.arguments(&block.call.args, "");
                self.body(&block.macro_decl.body, "{% endcall %}");
            }
            Stmt::Do(statement) => {
                self.write("{{ ");
                let origin = self.call(&statement.call);
                self.pipe("_drop }}", &origin);
            }
            Stmt::Continue(_) => self.write("{% continue %}"),
            Stmt::Break(_) => self.write("{% break %}"),
        }
    }

    fn text(&mut self, masked: &str) {
        let mut start = masked.as_ptr().addr().saturating_sub(self.masked.as_ptr().addr());
        let end = start + masked.len();
        // Unlike minijinja, Jinja keeps the newline after `{% raw %}`.
        let tag = self.body[..start].strip_suffix('\n').map(|tag| tag.trim_end_matches('\r'));
        let tag = tag.and_then(|tag| tag.strip_suffix(&self.compiled.syntax.block_end_string));
        let before = tag.and_then(|tag| tag.trim_end().strip_suffix("raw"));
        let before = before.map(|before| before.trim_end().trim_end_matches(['-', '+']));
        if before.is_some_and(|before| before.ends_with(&self.compiled.syntax.block_start_string)) {
            start -= 1;
        }
        self.write("{{ ");
        self.string(&literal::with_newlines(&self.body[start..end], self.newline));
        self.pipe("_put }}", &(start..end));
    }

    fn capture(&mut self, body: &[Stmt]) {
        self.write(BEGIN);
        self.write("{% with");
        self.body(body, "{% endwith %}");
    }

    fn assignment(&mut self, to: &Expr, value: &Expr) {
        self.write(&format!("{} = ", target(to)));
        match to {
            Expr::List(_) => self.piped(value, &format!("_unpack({})", shape(to))),
            _ => drop(self.expression(value)),
        }
    }

    fn for_loop(&mut self, each: &ast::ForLoop) {
        self.write(&format!("{{% for {} in ", target(&each.target)));
        self.piped(&each.iter, &format!("_each({})", shape(&each.target)));
        if let Some(condition) = &each.filter_expr {
            self.write(" if ");
            self.piped(condition, "_use");
        }
        self.write(if each.recursive { " recursive" } else { "" });
        self.body(&each.body, "{% else");
        self.body(&each.else_body, "{% endfor %}");
    }

    fn branches(&mut self, keyword: &str, condition: &ast::IfCond) {
        self.write(&format!("{{% {keyword} "));
        self.piped(&condition.expr, "_use");
        self.body(&condition.true_body, "");
        if let [Stmt::IfCond(next)] = &condition.false_body[..] {
            return self.branches("elif", next);
        }
        self.write("{% else");
        self.body(&condition.false_body, "{% endif %}");
    }

    fn load(&mut self, keyword: &str, name: &Expr, optional: bool) {
        if let Expr::Const(name) = name {
            self.compiled.includes.extend(name.value.as_str().map(String::from));
        }
        self.write(&format!("{{% {keyword} "));
        self.piped(name, &format!("_find({optional})"));
    }

    fn define(&mut self, definition: &ast::Macro) {
        // The body decides the parameters, so it is written once to find out.
        let outer = mem::take(&mut self.takes_any_arguments);
        if self.body.contains("varargs") || self.body.contains("kwargs") {
            let (code, origins) = (self.code.len(), self.compiled.origins.len());
            self.statements(&definition.body);
            self.code.truncate(code);
            self.compiled.origins.truncate(origins);
        }
        self.write(&format!("{{% macro {}", definition.name));
        let extra = if self.takes_any_arguments { "varargs=none,kwargs=none" } else { "" };
        self.parameters(definition, extra);
        self.body(&definition.body, "{% endmacro %}");
        self.takes_any_arguments = outer;
    }

    /// One that is not passed is undefined, even if a variable has its name.
    fn parameters(&mut self, definition: &ast::Macro, extra: &str) {
        self.write("(");
        let required = definition.args.len() - definition.defaults.len();
        for (index, parameter) in definition.args.iter().enumerate() {
            let name = target(parameter);
            self.write(&format!("{name}="));
            match index.checked_sub(required) {
                Some(index) => drop(self.expression(&definition.defaults[index])),
                None => self.write(&format!("\"{name}\"|_missing")),
            }
            self.write(",");
        }
        self.write(extra);
        self.write(")");
    }
}

/// What is assigned to: a name, a namespace's attribute, or several of those.
fn target(expression: &Expr) -> String {
    match expression {
        Expr::Var(variable) => variable.id.into(),
        Expr::GetAttr(attribute) => format!("{}.{}", target(&attribute.expr), attribute.name),
        Expr::List(list) => format!("({},)", list.items.iter().map(target).join(",")),
        _ => String::new(),
    }
}

/// A target without its names: `a, (b, c)` is `[0,[0,0]]`.
fn shape(target: &Expr) -> String {
    match target {
        Expr::List(list) => format!("[{}]", list.items.iter().map(shape).join(",")),
        _ => "0".into(),
    }
}
