//! What the server knows about an account.

use anyhow::{Context, Result};

use super::grants::Grants;
use crate::host::{Command, Fact, Output};
use crate::modules::database::login::Login;
use crate::modules::database::sql::{cell, literal, split};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccountOf(Command);

#[derive(Clone, Default, PartialEq)]
pub struct Account {
    /// Its `CREATE USER` statement, from the first word after its name.
    pub definition: String,
    pub grants: Grants,
}

pub fn account_sql(user: &str, host: &str) -> String {
    format!("{}@{}", literal(user), literal(host))
}

impl AccountOf {
    pub fn new(login: &Login, user: &str, host: &str) -> Self {
        let account = account_sql(user, host);
        let (user, host) = (literal(user), literal(host));
        Self(login.run(&format!(
            "SELECT COUNT(*) FROM mysql.user WHERE User = {user} AND Host = {host};\n\
             SHOW CREATE USER {account};\nSHOW GRANTS FOR {account};"
        )))
    }
}

impl Fact for AccountOf {
    type Answer = Option<Account>;

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        keys[0].0.clone()
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Option<Account>>> {
        let text = output.text();
        let mut lines = text.lines().map(cell);
        // The statements after the count fail if it is zero.
        if lines.next().as_deref() == Some("0") {
            return Ok(vec![None]);
        }
        output.check().context("unable to connect to database")?;
        let creation = lines.next().unwrap_or_default();
        let words = split(&creation, " ");
        let mut account = Account {
            definition: itertools::join(words.iter().skip(3), " "),
            ..Account::default()
        };
        lines.try_for_each(|line| account.grants.add_shown(&line))?;
        Ok(vec![Some(account)])
    }

    fn is_absent(answer: &Option<Account>) -> bool {
        answer.is_none()
    }
}
