//! The decoding methods. Each takes the root hypothesis and returns a finished one.

pub(crate) mod auto;
pub(crate) mod beam;
pub(crate) mod draft;
pub(crate) mod exact;
pub(crate) mod mask;
pub(crate) mod runners_up;
pub(crate) mod smc;
pub(crate) mod speculative;
pub(crate) mod trie;
