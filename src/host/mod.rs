//! One host's shell: batched probes, their cache, and actions.
