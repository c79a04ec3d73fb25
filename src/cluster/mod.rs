//! The built-in cluster: its model, its checks, and the planners that decide what to restart.
