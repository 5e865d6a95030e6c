//! Named random streams: one matrix's draw never depends on which others were drawn before it.

use rand::SeedableRng;
pub use rand_chacha::ChaCha8Rng as Stream;
use sha2::{Digest, Sha256};

/// The stream that `seed` and `name` select, the same on every machine and in every version.
pub fn stream(seed: u64, name: &str) -> Stream {
    Stream::from_seed(Sha256::digest(format!("{seed}/{name}")).into())
}
