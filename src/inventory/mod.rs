//! Ansible inventories: hosts, groups, their variables, and host patterns.
