use serde::Deserialize;
use serde_json::json;

use super::*;

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Login {
    login_port: Option<u16>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Upgrade {
    Yes,
    Full,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Example {
    #[serde(alias = "pkg")]
    name: Vec<String>,
    #[serde(default)]
    force: bool,
    upgrade: Option<Upgrade>,
    #[serde(rename = "..login")]
    login: Login,
}

fn read(arguments: serde_json::Value) -> Result<Example, String> {
    parse(Value::from(arguments).as_map().unwrap().clone()).map_err(|error| error.to_string())
}

#[test]
fn values_are_converted_as_in_ansible() {
    let given = json!({"pkg": "a,b", "force": "yes", "upgrade": true, "login_port": "3306"});
    let expected = Example {
        name: vec!["a".into(), "b".into()],
        force: true,
        upgrade: Some(Upgrade::Yes),
        login: Login { login_port: Some(3306) },
    };
    assert_eq!(read(given), Ok(expected));
    assert_eq!(read(json!({"name": 7, "force": null})).unwrap().name, ["7"]);
}

#[test]
fn errors_name_the_parameter() {
    for (given, error) in [
        (json!({}), "the parameter `name` is required"),
        (json!({"name": "a", "force": "maybe"}), "`force`: expected yes or no, found text"),
        (
            json!({"name": "a", "upgrade": "all"}),
            "`upgrade`: expected one of yes, full, found `all`",
        ),
        (
            json!({"name": "a", "login_port": "x"}),
            "`login_port`: expected a whole number, found text",
        ),
    ] {
        assert_eq!(read(given).unwrap_err(), error);
    }
}

#[test]
fn parameters_include_aliases_and_groups() {
    assert_eq!(parameters::<Example>(), ["name", "pkg", "force", "upgrade", "login_port"]);
}

#[test]
fn no_two_modules_share_a_name() {
    for spec in crate::modules::all() {
        for name in spec.names() {
            assert_eq!(crate::modules::find(name).unwrap().name, spec.name);
        }
    }
}
