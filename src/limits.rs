//! Every limit that Orthant imposes, with its reason.

/// Cuboids in one cube. Each is a file in every segment, so build time grows with the count.
pub const MAX_CUBOIDS: usize = 4096;

/// Dimensions in one cube: a cuboid is a 64-bit set of them.
pub const MAX_DIMENSIONS: usize = 64;
