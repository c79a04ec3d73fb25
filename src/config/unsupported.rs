//! Settings that would change a run's result, and that slurmforge cannot honour.

use super::settings::Settings;
use crate::value::Value;

struct Rule {
    keys: &'static str,
    variables: &'static str,
    /// The words that the value may consist of. `false` stands for all its spellings.
    accepted: &'static str,
    hint: &'static str,
}

const RULES: &[Rule] = &[
    Rule {
        keys: "defaults.hash_behaviour",
        variables: "HASH_BEHAVIOUR",
        accepted: "replace",
        hint: "merge mappings where they are used, with the `combine` filter",
    },
    Rule {
        keys: "defaults.strategy",
        variables: "STRATEGY",
        accepted: "linear ansible.builtin.linear mitogen_linear",
        hint: "hosts always move in step, as with `linear`",
    },
    Rule {
        keys: "privilege_escalation.become_method",
        variables: "BECOME_METHOD",
        accepted: "sudo ansible.builtin.sudo",
        hint: "use sudo, or connect as root",
    },
    Rule {
        keys: "sudo_become_plugin.executable privilege_escalation.become_exe",
        variables: "SUDO_EXE BECOME_EXE",
        accepted: "sudo /usr/bin/sudo /bin/sudo",
        hint: "the `sudo` on the host's PATH is used",
    },
    Rule {
        keys: "sudo_become_plugin.flags privilege_escalation.become_flags",
        variables: "SUDO_FLAGS BECOME_FLAGS",
        accepted: "-H -S -n",
        hint: "give tasks the variables that they need with `environment`",
    },
    Rule {
        keys: "defaults.become_password_file",
        variables: "BECOME_PASSWORD_FILE",
        accepted: "",
        hint: "keep `ansible_become_password` in a vault, or pass -K",
    },
    Rule {
        keys: "defaults.connection_password_file",
        variables: "CONNECTION_PASSWORD_FILE",
        accepted: "",
        hint: "keep `ansible_password` in a vault, or pass -k",
    },
    Rule {
        keys: "ssh_connection.ssh_executable",
        variables: "SSH_EXECUTABLE",
        accepted: "ssh /usr/bin/ssh",
        hint: "slurmforge speaks SSH itself; a ProxyCommand in ssh_config can run a wrapper",
    },
    Rule {
        keys: "defaults.executable",
        variables: "EXECUTABLE",
        accepted: "/bin/sh",
        hint: "set `executable` on the shell tasks that need another shell",
    },
    Rule {
        keys: "defaults.jinja2_extensions",
        variables: "JINJA2_EXTENSIONS",
        accepted: "jinja2.ext.do jinja2.ext.loopcontrols jinja2.ext.i18n jinja2.ext.with_",
        hint: "`do`, `break` and `continue` always work; extensions in Python cannot be loaded",
    },
    Rule {
        keys: "defaults.no_log",
        variables: "NO_LOG",
        accepted: "false",
        hint: "set `no_log` on the plays or tasks that need it",
    },
    Rule {
        keys: "defaults.private_role_vars",
        variables: "PRIVATE_ROLE_VARS",
        accepted: "false",
        hint: "`include_role` keeps a role's variables private",
    },
    Rule {
        keys: "defaults.playbook_vars_root",
        variables: "PLAYBOOK_VARS_ROOT",
        accepted: "top",
        hint: "keep group_vars and host_vars beside the inventory or the playbook",
    },
    Rule {
        keys: "defaults.precedence",
        variables: "PRECEDENCE",
        accepted: "",
        hint: "variables always follow Ansible's default precedence",
    },
    Rule {
        keys: "defaults.vars_plugins_enabled",
        variables: "VARS_ENABLED",
        accepted: "host_group_vars ansible.builtin.host_group_vars",
        hint: "variables come from the inventory, group_vars and host_vars only",
    },
    Rule {
        keys: "defaults.yaml_valid_extensions",
        variables: "YAML_FILENAME_EXT",
        accepted: ".yml .yaml .json",
        hint: "end the names of variable files in .yml, .yaml or .json",
    },
    Rule {
        keys: "defaults.force_valid_group_names",
        variables: "TRANSFORM_INVALID_GROUP_CHARS",
        accepted: "never ignore",
        hint: "group names are used as they are written",
    },
];

pub(super) fn refuse(settings: &Settings) {
    for rule in RULES {
        let is_accepted = |word: &str| {
            let word = if Value::from(word).to_flag() == Some(false) { "false" } else { word };
            word.is_empty() || rule.accepted.split(' ').any(|accepted| accepted == word)
        };
        let is_supported = |text: &str| text.split([',', ' ', '\n']).all(is_accepted);
        settings.get(rule.keys, rule.variables).refuse_unless(is_supported, rule.hint);
    }
}
