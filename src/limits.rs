//! Every limit that Orthant imposes, with its reason.

/// Cuboids in one cube. Each is a file in every segment, so build time grows with the count.
pub const MAX_CUBOIDS: usize = 4096;

/// Dimensions in one cube: a cuboid is a 64-bit set of them.
pub const MAX_DIMENSIONS: usize = 64;

/// Levels in a statement's tree, where each link of a chain such as `a OR b OR c` is one. Planning
/// recurses through them, and its time grows faster than their number.
pub const MAX_TREE_DEPTH: usize = 1000;

/// Brackets and subqueries inside one another. The parser recurses through them in large frames.
pub const MAX_NESTING: usize = 100;
