//! YAML 1.1 as Ansible reads it, keeping each value's place and spelling.
