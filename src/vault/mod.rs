//! Ansible Vault's format and passwords.
