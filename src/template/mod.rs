//! Jinja, as Ansible configures it.
