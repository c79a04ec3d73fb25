//! Bounds on what one template may do, far above real use.

use super::fault::{Result, fail};

/// Steps in one rendering. Handling 64 bytes of text, or 16 items of a list, is a step.
pub const MAX_STEPS: u64 = 100_000_000;
pub const ITEMS_PER_STEP: usize = 16;
pub const MAX_TEXT_BYTES: usize = 64 << 20;
pub const MAX_ITEMS: usize = 5_000_000;
/// For data inside data, variables that refer to variables, and operators in one expression.
pub const MAX_DEPTH: usize = 200;
pub const MAX_INTEGER_BITS: u64 = 16_384;

pub fn check_text(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT_BYTES {
        fail!("this makes text over the limit of {} MiB", MAX_TEXT_BYTES >> 20);
    }
    Ok(())
}

pub fn check_items(count: usize) -> Result<()> {
    if count > MAX_ITEMS {
        fail!("this makes more items than the limit of {MAX_ITEMS}");
    }
    Ok(())
}

pub fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        fail!("this is nested deeper than the limit of {MAX_DEPTH} levels");
    }
    Ok(())
}

/// Runs recursive work on a stack with room for it, whichever thread asks.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, work)
}
