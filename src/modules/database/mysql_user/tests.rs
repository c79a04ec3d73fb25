use super::*;
use crate::host::{Fact, Output};
use crate::modules::testing::{commands, decide_on, parse, plan};

/// In the form that MariaDB shows, for an account with the password `another1`.
const SHOWN: &str = "1\n\
    CREATE USER `slurm`@`localhost` IDENTIFIED BY PASSWORD '*3014C7CEBCE5DB06654ACEC481E7081C434DF59D' WITH MAX_USER_CONNECTIONS 4\n\
    GRANT BINLOG MONITOR ON *.* TO `slurm`@`localhost`\n\
    GRANT ALL PRIVILEGES ON `acct`.* TO `slurm`@`localhost` WITH GRANT OPTION\n\
    GRANT SELECT (`A`, `b`) ON `x ON y`.`t` TO `slurm`@`localhost`\n\
    GRANT PROXY ON ``@`%` TO `slurm`@`localhost`\n";

fn decide(arguments: &str, shown: &str) -> Decision {
    let module = parse::<MysqlUser>(&format!("{{name: slurm, {arguments}}}")).unwrap();
    let fact = module.account("localhost");
    let account = AccountOf::parse(&[], &Output::new(0, shown)).unwrap().remove(0);
    decide_on(&module, Observed::default().with(fact, account)).unwrap()
}

#[test]
fn only_what_differs_is_changed() {
    for (arguments, expected) in [
        ("password: another1, resource_limits: {max_user_connections: 4}", ""),
        ("password: different, update_password: on_create", ""),
        ("password: different", "password"),
        ("priv: '*.*:REPLICATION CLIENT/acct.*:all,grant/`x ON y`.t:SELECT(b,a)'", ""),
        ("priv: 'acct.*:SELECT', append_privs: yes", ""),
        ("priv: {'new.*': [SELECT, INSERT]}, append_privs: yes", "GRANT INSERT, SELECT ON `new`.*"),
        ("priv: 'acct.*:GRANT', subtract_privs: yes", "REVOKE GRANT OPTION ON `acct`.*"),
        (
            "priv: '*.*:ALL/acct.*:SELECT,GRANT/`x ON y`.t:SELECT(a)'",
            "GRANT ALL PRIVILEGES ON *.*; REVOKE ALL PRIVILEGES ON `acct`.*; \
             GRANT SELECT ON `acct`.*; REVOKE SELECT (`b`) ON `x ON y`.`t`",
        ),
    ] {
        let decision = decide(arguments, SHOWN);
        let mut details = decision.changes().flat_map(|change| &change.details);
        assert_eq!(details.join("; "), expected, "{arguments}");
    }
}

#[test]
fn passwords_stay_out_of_the_plan_and_the_command_line() {
    let decision = decide("password: a, login_user: root, login_password: b", "0\n");
    assert_eq!(plan(&decision), "+ database user slurm@localhost (password)");
    assert_eq!(commands(&decision), "(script)");
}

#[test]
fn text_stays_text() {
    assert_eq!(account_sql(r"a\'; --", "%"), r"'a\\''; --'@'%'");
    let decision = decide("priv: {'a`; DROP x.*': SELECT}", "0\n");
    assert!(plan(&decision).ends_with("(GRANT SELECT ON `a``; DROP x`.*)"), "{}", plan(&decision));
    for privileges in ["a.*:SELECT; DROP USER x", "a.*:ALL ON b TO c", "a:ALL", "a.*"] {
        assert!(parse::<MysqlUser>(&format!("{{name: a, priv: '{privileges}'}}")).is_err());
    }
}
