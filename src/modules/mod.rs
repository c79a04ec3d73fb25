//! One file per module: typed arguments, what to look at, and a pure decision.
