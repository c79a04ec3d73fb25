//! Modules for MariaDB and MySQL. They talk to the server through its command-line client.

mod login;
mod mysql_db;
mod mysql_query;
mod mysql_user;
mod sql;

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<mysql_db::MysqlDb>(),
    Spec::of::<mysql_query::MysqlQuery>(),
    Spec::of::<mysql_user::MysqlUser>(),
];
