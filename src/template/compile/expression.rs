//! Rewrites expressions. Each becomes an atom followed by filters, so none needs parentheses.

use std::mem;
use std::ops::Range;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};

use super::{Writer, literal};
use crate::template::filters::FILTERS;
use crate::template::limits::check_depth;
use crate::template::lookups::LOOKUPS;
use crate::template::object::as_key;
use crate::template::predicates::TESTS;
use crate::value::Key;

/// The longest expression that a message quotes.
const LONGEST_QUOTED: usize = 80;

impl Writer<'_> {
    /// Writes `expression|filter`.
    pub(super) fn piped(&mut self, expression: &Expr, filter: &str) {
        let origin = self.expression(expression);
        self.pipe(filter, &origin);
    }

    /// Returns the bytes that it was read from, since minijinja's spans often start too late.
    pub(super) fn expression(&mut self, expression: &Expr) -> Range<usize> {
        let span = range(expression.span());
        if let Err(fault) = check_depth(self.depth) {
            let origin = self.absolute(&span);
            self.refusal.get_or_insert((fault, origin));
            return span;
        }
        self.depth += 1;
        let start = self.write_expression(expression, &span);
        self.depth -= 1;
        start..span.end
    }

    /// Writes `first|filter(`, and returns where `first` starts.
    fn open(&mut self, first: &Expr, filter: &str, span: &Range<usize>) -> usize {
        let start = self.expression(first).start;
        self.pipe(filter, &(start..span.end));
        self.write("(");
        start
    }

    fn write_expression(&mut self, expression: &Expr, span: &Range<usize>) -> usize {
        let mut start = span.start;
        match expression {
            Expr::Var(variable) => {
                self.takes_any_arguments |= matches!(variable.id, "varargs" | "kwargs");
                self.write(variable.id);
                self.pipe(&format!("_var(\"{}\")", variable.id), span);
            }
            Expr::Const(constant) => self.constant(&constant.value, span),
            Expr::List(list) => self.collection(list.items.iter(), "_list", span),
            Expr::Tuple(tuple) => self.collection(tuple.items.iter(), "_tuple", span),
            Expr::Map(map) => {
                self.collection(itertools::interleave(&map.keys, &map.values), "_dict", span);
            }
            Expr::GetAttr(attribute) => {
                start = self.open(&attribute.expr, "_get", span);
                self.string(attribute.name);
                self.close_with_spelling(start..span.end);
            }
            Expr::GetItem(item) => {
                start = self.open(&item.expr, "_get", span);
                self.expression(&item.subscript_expr);
                self.close_with_spelling(start..span.end);
            }
            Expr::Slice(slice) => {
                start = self.open(&slice.expr, "_slice", span);
                for bound in [&slice.start, &slice.stop, &slice.step] {
                    match bound {
                        Some(bound) => drop(self.expression(bound)),
                        None => self.write("none"),
                    }
                    self.write(",");
                }
                self.write(")");
            }
            Expr::UnaryOp(unary) => {
                let filter = if matches!(unary.op, UnaryOpKind::Not) { "_not" } else { "_negate" };
                start = self.open(&unary.expr, filter, span);
                self.write(")");
            }
            Expr::BinOp(binary) if matches!(binary.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                self.write("(");
                start = self.logic(binary);
                self.write(")");
            }
            Expr::BinOp(binary) => {
                start = self.open(&binary.left, "_op", span);
                self.operand(operator(binary.op), &binary.right);
                self.write(")");
            }
            Expr::Compare(chain) => {
                start = self.open(&chain.expr, "_chain", span);
                chain.ops.iter().for_each(|link| self.operand(comparison(link.op), &link.expr));
                self.write(")");
            }
            Expr::IfExpr(choice) => {
                self.write("(");
                start = self.choice(choice);
                self.write(")");
            }
            Expr::Filter(filter) => {
                match &filter.expr {
                    Some(input) => start = self.expression(input).start,
                    None => self.write("none|_end"),
                }
                self.require(FILTERS.find(filter.name), span);
                self.require_named_by(filter);
                self.apply("_filter", filter.name, &filter.args, span);
            }
            Expr::Test(test) => {
                start = self.expression(&test.expr).start;
                self.require(TESTS.find(test.name), span);
                self.apply("_test", test.name, &test.args, span);
            }
            Expr::Call(call) => start = self.call(call).start,
        }
        start
    }

    fn constant(&mut self, value: &minijinja::Value, span: &Range<usize>) {
        let spelled = &self.body[span.clone()];
        if value.as_str().is_some() {
            let spelled = literal::with_newlines(spelled, self.newline);
            let text = literal::read(&spelled, self.verbatim_strings);
            self.string(&text);
            if self.templated_strings && text.contains("{{") && text.contains("}}") {
                self.pipe("_render", span);
            }
        } else if value.is_integer() && value.as_i64().is_none() {
            self.write(&format!("\"{value}\"|_filter(\"int\")"));
        } else {
            self.write(&format!("({spelled})"));
        }
    }

    fn collection<'e>(
        &mut self,
        items: impl Iterator<Item = &'e Expr<'e>>,
        filter: &str,
        span: &Range<usize>,
    ) {
        self.write("[");
        for item in items {
            self.expression(item);
            self.write(",");
        }
        self.write("]");
        self.pipe(filter, span);
    }

    /// Passes the expression's text, for the message if it turns out to be undefined.
    fn close_with_spelling(&mut self, origin: Range<usize>) {
        let spelled = self.body.get(origin).filter(|text| {
            text.len() <= LONGEST_QUOTED && !text.contains(['(', ')', '{', '\n', '|'])
        });
        self.write(",");
        self.string(spelled.unwrap_or_default());
        self.write(")");
    }

    fn operand(&mut self, operator: &str, right: &Expr) {
        self.write(&format!("\"{operator}\","));
        self.expression(right);
        self.write(",");
    }

    /// `a and b and c`, written flat because minijinja limits nesting.
    fn logic(&mut self, mut binary: &ast::BinOp) -> usize {
        let word = operator(binary.op);
        let mut operands = vec![&binary.right];
        while let Expr::BinOp(left) = &binary.left
            && operator(left.op) == word
        {
            binary = left;
            operands.push(&binary.right);
        }
        let mut origin = self.expression(&binary.left);
        let start = origin.start;
        for operand in operands.into_iter().rev() {
            self.pipe(&format!("_use {word} "), &origin);
            origin = self.expression(operand);
        }
        start
    }

    fn choice(&mut self, choice: &ast::IfExpr) -> usize {
        let start = self.expression(&choice.true_expr).start;
        self.write(" if ");
        self.piped(&choice.test_expr, "_use else ");
        match &choice.false_expr {
            Some(Expr::IfExpr(next)) => drop(self.choice(next)),
            Some(otherwise) => drop(self.expression(otherwise)),
            None => self.write("\"\""),
        }
        start
    }

    fn apply(&mut self, how: &str, name: &str, arguments: &[CallArg], origin: &Range<usize>) {
        self.pipe(&format!("{how}(\"{name}\""), origin);
        self.arguments(arguments, ",");
    }

    /// Also writes the closing parenthesis.
    pub(super) fn arguments(&mut self, arguments: &[CallArg], mut separator: &str) {
        for argument in arguments {
            self.write(mem::replace(&mut separator, ","));
            match argument {
                CallArg::Pos(value) => drop(self.expression(value)),
                CallArg::Kwarg(name, value) => {
                    self.write(&format!("{name}="));
                    self.expression(value);
                }
                CallArg::PosSplat(values) => {
                    self.write("*");
                    self.piped(values, "_each(0)");
                }
                CallArg::KwargSplat(values) => {
                    self.write("**");
                    self.piped(values, "_use");
                }
            }
        }
        self.write(")");
    }

    pub(super) fn call(&mut self, call: &ast::Spanned<ast::Call>) -> Range<usize> {
        let mut origin = range(call.span());
        match call.identify_call() {
            // minijinja has to make these calls itself. What they write is their value.
            ast::CallType::Block(name) => self.write(&format!("none|_begin|_end(self.{name}())")),
            ast::CallType::Function("super") => self.write("none|_begin|_end(super())"),
            ast::CallType::Function("loop") if let [CallArg::Pos(items)] = &call.args[..] => {
                self.write("none|_begin|_end(loop(");
                self.piped(items, "_each(0)))");
            }
            ast::CallType::Function(name) => {
                let outer = self.templated_strings;
                if matches!(name, "lookup" | "query" | "q") {
                    self.templated_strings = true;
                    if let Some((plugin, span)) = constant_argument(&call.args, 0) {
                        self.require(LOOKUPS.find(plugin), &span);
                    }
                }
                self.write(name);
                self.apply("_call", name, &call.args, &origin);
                self.templated_strings = outer;
            }
            ast::CallType::Method(owner, name) => {
                origin.start = self.expression(owner).start;
                self.apply("_method", name, &call.args, &origin);
            }
            ast::CallType::Object(callee) => {
                origin.start = self.expression(callee).start;
                self.apply("_call", "", &call.args, &origin);
            }
        }
        origin
    }

    /// Checks the filter or test that `map('name')` or `select('name')` will look for.
    fn require_named_by(&mut self, filter: &ast::Filter) {
        let (registry, index) = match filter.name.trim_start_matches("ansible.builtin.") {
            "map" => (&FILTERS, 0),
            "select" | "reject" => (&TESTS, 0),
            "selectattr" | "rejectattr" => (&TESTS, 1),
            _ => return,
        };
        if let Some((name, span)) = constant_argument(&filter.args, index) {
            self.require(registry.find(name), &span);
        }
    }
}

pub(super) fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

fn constant_argument<'a>(
    arguments: &'a [CallArg],
    index: usize,
) -> Option<(&'a str, Range<usize>)> {
    let CallArg::Pos(Expr::Const(constant)) = arguments.get(index)? else { return None };
    Some((constant.value.as_str()?, range(constant.span())))
}

/// The names in `a.b['c']`.
pub(super) fn path(expression: &Expr) -> Option<Vec<Key>> {
    let (mut path, last) = match expression {
        Expr::Var(variable) => (Vec::new(), variable.id.into()),
        Expr::GetAttr(attribute) => (path(&attribute.expr)?, attribute.name.into()),
        Expr::GetItem(item) if let Expr::Const(key) = &item.subscript_expr => {
            (path(&item.expr)?, as_key(&key.value).ok()?)
        }
        _ => return None,
    };
    path.push(last);
    Some(path)
}

fn operator(kind: BinOpKind) -> &'static str {
    match kind {
        BinOpKind::Eq => "==",
        BinOpKind::Ne => "!=",
        BinOpKind::Lt => "<",
        BinOpKind::Lte => "<=",
        BinOpKind::Gt => ">",
        BinOpKind::Gte => ">=",
        BinOpKind::In => "in",
        BinOpKind::ScAnd => "and",
        BinOpKind::ScOr => "or",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
    }
}

fn comparison(kind: CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
