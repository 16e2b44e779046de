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

/// Relations that one query reads. `WITH` queries are inlined, so each may double the last.
pub const MAX_RELATION_READS: usize = 4096;

/// Nodes in an expression that planning repeats, as `COALESCE` does. Nested repeats double.
pub const MAX_REPEATED_NODES: usize = 10_000;

/// Grouping sets in one query, as in PostgreSQL. Every input row is grouped once for each.
pub const MAX_GROUPING_SETS: usize = 4096;

/// Bytes that `repeat`, `lpad` or `rpad` makes for one batch, which no memory pool accounts for.
pub const MAX_PADDED_BYTES: usize = 256 << 20;
/// Bytes in one value of the catalog. sled keeps 16 values to a page, and moves a page of over
/// 128 KiB to a file of its own, which costs two more syncs.
pub const CATALOG_VALUE_BYTES: usize = 2048;

/// Bytes of sled's cache. The catalog is read once, at start, so little is needed.
pub const CATALOG_CACHE_BYTES: u64 = 8 << 20;

/// The step of the kernel's clock for file times: two writes within it can get the same time.
pub const FILE_CLOCK_TICK: std::time::Duration = std::time::Duration::from_millis(10);

/// The step of the coarsest file system's times. What changed more recently is listed again.
pub const COARSEST_FILE_CLOCK: std::time::Duration = std::time::Duration::from_secs(2);

/// The scale of generated data. Beyond it, the Star Schema Benchmark's order keys outgrow `int4`.
pub const MAX_GENERATED_SCALE: f64 = 350.0;
