//! Settings from ansible.cfg and Ansible's environment variables.
