//! Connections, ssh_config, host keys and jump hosts.
