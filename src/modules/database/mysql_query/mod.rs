//! The `mysql_query` module.

mod results;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;
use serde::Deserialize;

use self::results::MARK;
use super::login::Login;
use super::sql::identifier;
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Mode, Observed};
use crate::modules::{Action, Decision, Forecast, Module};
use crate::value::Value;

/// Ends a query, so that the client leaves its semicolons alone.
const DELIMITER: &str = "$slurmforge$";

/// Runs SQL in one session. It counts as a change if it alters rows or definitions. Check mode
/// skips it, and a plan does not run it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MysqlQuery {
    /// A query, or a list of them.
    query: Value,
    /// The values for each `%s` in the query.
    positional_args: Option<Vec<Value>>,
    /// The values for each `%(name)s` in the query.
    named_args: Option<Value>,
    /// The database to run in.
    login_db: Option<String>,
    /// Commits all queries together, or none.
    #[serde(default)]
    single_transaction: bool,
    /// Variables to set for the session.
    #[serde(default)]
    session_vars: IndexMap<String, Value>,
    #[serde(rename = "..login")]
    login: Login,
}

impl Module for MysqlQuery {
    const NAMES: &[&str] = &["community.mysql.mysql_query", "ansible.mysql.mysql_query"];
    const SUMMARY: &str = "Runs SQL on MariaDB or MySQL.";
    const RESULTS: &[&str] = &["executed_queries", "query_result", "rowcount"];

    fn check(&self) -> Result<()> {
        ensure!(
            self.positional_args.is_none() || self.named_args.is_none(),
            "give `positional_args` or `named_args`, not both"
        );
        self.settings()?;
        self.queries().map(drop)
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let queries = self.queries()?;
        let Some(output) = seen.output_of("queries") else { return self.start(&queries, seen) };
        let types = seen.output_of("types").map(|types| types.text()).unwrap_or_default();
        let results = results::parse(&output.text(), &types);
        let is_undone = self.single_transaction && !output.succeeded();
        let changes = queries.iter().zip(&results).filter_map(|(query, result)| {
            let verb = first_word(query);
            let changes = match &*verb {
                "INSERT" | "UPDATE" | "DELETE" | "REPLACE" => result.count > 0 && !is_undone,
                verb => matches!(verb, "CREATE" | "DROP" | "ALTER" | "RENAME" | "TRUNCATE"),
            };
            changes.then(|| Action::mention(Change::new(Verb::Run, format!("SQL {verb}"))))
        });
        let decision = Decision::of(changes);
        if !output.succeeded() {
            return Ok(decision.failing(format!("Cannot execute SQL: {}", output.complaint())));
        }
        // Without their values, which may be passwords.
        Ok(decision
            .with("executed_queries", self.templates().to_vec())
            .with("rowcount", results.iter().map(|result| result.count).collect_vec())
            .with("query_result", results.into_iter().map(|result| result.rows).collect_vec()))
    }
}

impl MysqlQuery {
    fn templates(&self) -> &[Value] {
        self.query.as_list().unwrap_or(std::slice::from_ref(&self.query))
    }

    fn queries(&self) -> Result<Vec<String>> {
        let query = |template: &Value| {
            let query =
                self.fill(template.as_str().context("`query` is text or a list of texts")?)?;
            Ok(query.trim_end_matches(|c: char| c == ';' || c.is_whitespace()).to_owned())
        };
        self.templates().iter().map(query).collect()
    }

    fn fill(&self, template: &str) -> Result<String> {
        static PLACE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"%%|%(?:\((\w+)\))?s").expect("a valid pattern"));
        if self.positional_args.is_none() && self.named_args.is_none() {
            return Ok(template.into());
        }
        let mut values = self.positional_args.iter().flatten();
        let (mut query, mut copied) = (String::new(), 0);
        for place in PLACE.captures_iter(template) {
            let whole = place.get_match();
            query += &template[copied..whole.start()];
            copied = whole.end();
            let value = match place.get(1) {
                _ if whole.as_str() == "%%" => {
                    query.push('%');
                    continue;
                }
                Some(name) => self.named_args.as_ref().and_then(|values| values.get(name.as_str())),
                None => values.next(),
            };
            query +=
                &constant(value.with_context(|| format!("`{}` has no value", whole.as_str()))?)?;
        }
        ensure!(
            values.next().is_none(),
            "`positional_args` has more values than the query has `%s`"
        );
        Ok(query + &template[copied..])
    }

    fn settings(&self) -> Result<Vec<String>> {
        let setting = |(name, value): (&String, &Value)| {
            Ok(format!("SET SESSION {} = {}", identifier(name), constant(value)?))
        };
        self.session_vars.iter().map(setting).collect()
    }

    fn start(&self, queries: &[String], seen: &Observed) -> Result<Decision> {
        let settings = self.settings()?.into_iter();
        let marked = queries
            .iter()
            .flat_map(|query| [query.clone(), format!("SELECT ROW_COUNT() AS {MARK}")]);
        let [begin, commit] = ["SET autocommit = 0", "COMMIT"]
            .map(|sql| self.single_transaction.then(|| sql.to_owned()));
        let run = self.session(settings.chain(begin).chain(marked).chain(commit)).arg("--xml");

        let writes = queries.iter().any(|query| !matches!(&*first_word(query), "SELECT" | "SHOW"));
        let mut decision = Decision::of([Action::run(None, run).named("queries")]);
        if queries.iter().any(|query| is_select(query)) {
            // The client tells the columns' types only in a format that garbles their values.
            let empty = |query: &String| {
                is_select(query).then(|| format!("SELECT * FROM ({query}\n) AS t LIMIT 0"))
            };
            let probes = queries.iter().flat_map(|query| {
                empty(query).into_iter().chain([format!("SELECT 1 AS {MARK} LIMIT 0")])
            });
            let types = self.session(probes).args(["--table", "--column-type-info", "--force"]);
            decision.actions.push(Action::query("types", types));
        }
        Ok(match seen.task.mode {
            Mode::Check => decision.forecast(Forecast::Skipped),
            Mode::Plan if writes => {
                let line = Action::mention(Change::new(Verb::Run, "SQL"));
                decision
                    .then(line.with_effect(Effect::unforeseeable()))
                    .forecast(Forecast::Uncertain)
            }
            _ => decision,
        })
    }

    fn session(&self, statements: impl Iterator<Item = String>) -> Command {
        let text: String =
            statements.map(|statement| format!("{statement}\n{DELIMITER}\n")).collect();
        let database = self.login_db.iter().map(|name| format!("--database={name}"));
        self.login
            .client()
            .arg(format!("--delimiter={DELIMITER}"))
            .arg("--column-names")
            .args(database)
            .stdin(text)
    }
}

fn first_word(query: &str) -> String {
    let mut words = query.split(|c: char| !c.is_ascii_alphabetic());
    words.find(|word| !word.is_empty()).unwrap_or_default().to_uppercase()
}

fn is_select(query: &str) -> bool {
    matches!(&*first_word(query), "SELECT" | "WITH") && !query.contains(';')
}

/// A value as SQL that means the same in every `sql_mode`.
fn constant(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Null => "NULL".into(),
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::Int(_) | Value::Float(_) => value.to_string(),
        Value::Str(text) if text.contains(['\\', '\0']) => {
            format!("_utf8mb4 X'{}'", hex::encode(&**text))
        }
        Value::Str(text) => format!("'{}'", text.replace('\'', "''")),
        Value::List(items) => {
            format!("({})", items.iter().map(constant).collect::<Result<Vec<_>>>()?.join(", "))
        }
        other => bail!("{} cannot be a value in SQL", other.describe()),
    })
}
