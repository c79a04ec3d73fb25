//! One systemd container for each host of an inventory.
