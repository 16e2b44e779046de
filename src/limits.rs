//! Every limit that Orthant imposes, with its reason.

/// Bytes in a message before login, when anyone may be sending. PostgreSQL's own bound.
pub const MAX_LOGIN_MESSAGE_BYTES: usize = 10_000;

/// Bytes in a message after login. Each is held whole in memory.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// Bytes in the SQL of one message. It is copied several times on its way to a plan.
pub const MAX_SQL_BYTES: usize = 64 << 20;

/// Words, values, signs and spaces that are parsed at once. Each takes some hundred bytes.
pub const MAX_SQL_TOKENS: usize = 500_000;

/// Bytes of a long `INSERT`'s rows that are parsed at once.
pub const INSERT_LOT_BYTES: usize = 128 << 10;

/// What a statement is charged against the memory limit, for each byte and for each token.
pub const MEMORY_PER_SQL_BYTE: usize = 6;
pub const MEMORY_PER_SQL_TOKEN: usize = 500;

/// Bytes in a parameter, or in text that a function makes longer.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// Bytes of a connection's input from which they are charged against the memory limit.
pub const UNCHARGED_INPUT_BYTES: usize = 256 << 10;

/// Prepared statements in one session. Drivers keep some hundreds.
pub const MAX_PREPARED_STATEMENTS: usize = 10_000;

/// Cursors and portals in one session. Each may hold a running query.
pub const MAX_PORTALS: usize = 1000;

/// Savepoints in one transaction. A driver may set one for each statement.
pub const MAX_SAVEPOINTS: usize = 100_000;

/// Bytes in the value of one setting, and in all of a session's custom ones together. Each `SET`
/// and savepoint copies them.
pub const MAX_SETTING_BYTES: usize = 256 << 10;

/// Steps of a recursive query: a series of days over centuries fits, and an endless one soon stops.
pub const MAX_RECURSION_STEPS: usize = 100_000;

/// Rows that a query reads or pairs up, from which it leaves the threads that serve clients.
pub const LIGHT_QUERY_ROWS: usize = 100_000;

/// Rows from which it also waits for a slot.
pub const HEAVY_QUERY_ROWS: usize = 1_000_000;

/// Heavy queries that run at once, for each core. Each can use every core.
pub const HEAVY_QUERIES_PER_CORE: usize = 2;

/// Rows and files of tables that a plan may read and still be kept. It reads them all, on one core.
pub const KEPT_PLAN_ROWS: usize = 32_768;
pub const KEPT_PLAN_FILES: usize = 64;

/// Its parameters. Each of an `IN` list's takes a pass over the rows.
pub const KEPT_PLAN_PARAMETERS: usize = 64;

/// A window's partition that needs more than one part in so many of the memory is done a row at a time.
pub const WINDOW_SHARE_OF_MEMORY: usize = 8;

/// Bytes that one piece of work may hold and still use the last eighth of the memory limit.
pub const SMALL_WORK_BYTES: usize = 8 << 20;

/// Failed logins of one user from one address, after which each further try waits its turn.
pub const FREE_LOGIN_FAILURES: u32 = 3;

/// The first such wait, and the longest. It doubles with each failure.
pub const FIRST_LOGIN_DELAY: std::time::Duration = std::time::Duration::from_millis(250);
pub const LONGEST_LOGIN_DELAY: std::time::Duration = std::time::Duration::from_secs(8);

/// Time after which those failures are forgotten.
pub const LOGIN_FAILURE_TIME: std::time::Duration = std::time::Duration::from_secs(600);

/// Pairs of user and address whose failures or passwords are remembered, and logins to the console.
pub const REMEMBERED_LOGINS: usize = 10_000;

/// Connections that have yet to log in, or to finish a TLS handshake. Each holds a descriptor.
pub const MAX_PENDING_LOGINS: usize = 1000;

/// Passwords that are checked at once for HTTP, where the server derives the key, in a millisecond or two.
pub const PASSWORDS_AT_ONCE: usize = 1;

/// Iterations of a verifier that it derives. A role can store one with any count, and others would wait.
pub const MAX_DERIVED_ITERATIONS: u32 = 1_000_000;

/// HTTP connections at once. Each holds a descriptor and a buffer.
pub const MAX_HTTP_CONNECTIONS: usize = 1000;

/// Bytes in the head of an HTTP request.
pub const MAX_HTTP_HEAD_BYTES: usize = 64 << 10;

/// Bytes in its body, which is held whole, and parsed into values that may each be larger than their text.
pub const MAX_HTTP_BODY_BYTES: usize = 8 << 20;

/// Time for a TLS handshake on the HTTP port, and then for each request's head to come.
pub const HTTP_HEAD_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

/// Time for a request's body to come.
pub const HTTP_BODY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

/// Bytes of a result that are gathered before any is sent. An error within them gets its own status.
pub const HTTP_CHUNK_BYTES: usize = 256 << 10;

/// Parameters in one HTTP request, as in a message of PostgreSQL's protocol.
pub const MAX_HTTP_PARAMETERS: usize = u16::MAX as usize;

/// Settings in one. Each custom setting takes a pass over the others.
pub const MAX_HTTP_SETTINGS: usize = 100;

/// Notices that one HTTP request returns. A long build sends many, and the last ones matter.
pub const MAX_HTTP_NOTICES: usize = 100;

/// Time for which a login to the console lasts: a working day.
pub const CONSOLE_LOGIN_TIME: std::time::Duration = std::time::Duration::from_secs(12 * 3600);

/// Rows, cells and bytes of a result that the console shows. A browser is slow to lay out more.
pub const SHOWN_ROWS: usize = 1000;
pub const SHOWN_CELLS: usize = 50_000;
pub const SHOWN_BYTES: usize = 4 << 20;

/// Bytes of one value that it shows.
pub const SHOWN_VALUE_BYTES: usize = 2000;

/// The length of a period in `orthant.history`, and the time that it covers: 8,640 small records.
pub const HISTORY_STEP: std::time::Duration = std::time::Duration::from_secs(10);
pub const HISTORY_TIME: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

/// Time from which a query is an event in the server's log, and the bytes of its shape that go there.
pub const SLOW_QUERY_TIME: std::time::Duration = std::time::Duration::from_secs(1);
pub const SLOW_QUERY_TEXT_BYTES: usize = 2000;

/// Silence after which a client's machine is probed, and then the time between probes.
pub const KEEPALIVE_TIME: std::time::Duration = std::time::Duration::from_secs(15);

/// Of [`MAX_SESSIONS`], those that only superusers get, so that one can always come in to help.
pub const RESERVED_SESSIONS: usize = 3;

/// Sessions at once. Each holds a socket, and the process needs descriptors for its files too.
pub const MAX_SESSIONS: usize = 500;

/// Columns in a result: the protocol counts them in a signed 16-bit number.
pub const MAX_RESULT_COLUMNS: usize = i16::MAX as usize;

/// Bytes that a socket reads or writes at a time: enough to make the system call's cost vanish.
pub const SOCKET_BUFFER_BYTES: usize = 64 << 10;

/// Time to log in, so that silent connections do not pile up.
pub const LOGIN_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

/// The pause after a failed accept. Its usual cause, too many open files, takes a while to pass.
pub const ACCEPT_RETRY_DELAY: std::time::Duration = std::time::Duration::from_millis(100);

/// Time that a stopping server waits for a client that is not reading, or for background work.
pub const SHUTDOWN_GRACE: std::time::Duration = std::time::Duration::from_secs(3);

/// Stack of each runtime thread. Planning recurses through a statement in large frames, and
/// pages that are never touched cost nothing.
pub const THREAD_STACK_BYTES: usize = 256 << 20;

/// Cuboids in one cube. Each is a file in every segment, so build time grows with the count.
pub const MAX_CUBOIDS: usize = 4096;

/// Cuboids that Orthant chooses for one cube. Each costs a build a pass over its parent's rows.
pub const MAX_CHOSEN_CUBOIDS: usize = 512;

/// The least default of `storage_budget`, so that a small table's cube is not starved.
pub const MIN_STORAGE_BUDGET: u64 = 16 << 20;

/// Fact rows from which sizes are estimated. Each estimate groups them once, in some milliseconds.
pub const SAMPLED_FACTS: u64 = 1 << 19;

/// Executions that the query log keeps one by one.
pub const LOGGED_QUERIES: usize = 10_000;

/// Shapes of query whose totals the log keeps, and the bytes of their text. The planner plans each.
pub const LOGGED_SHAPES: usize = 2000;
pub const LOGGED_SQL_BYTES: usize = 8 << 20;

/// Bytes of one query's text in the log. A longer one is cut, and gives the planner nothing.
pub const LOGGED_QUERY_BYTES: usize = 64 << 10;

/// Time for which the log keeps a shape that has not run again. A monthly report stays.
pub const LOGGED_TIME: std::time::Duration = std::time::Duration::from_secs(45 * 24 * 3600);

/// The costliest shapes in the log that the advisor looks at. It defines a cube for each.
pub const ADVISED_SHAPES: usize = 500;

/// Dimensions in one cube: a cuboid is a 64-bit set of them.
pub const MAX_DIMENSIONS: usize = 64;

/// Joins in one cube. Each adds a hidden dimension to every cuboid.
pub const MAX_CUBE_JOINS: usize = 32;

/// Rows in a block of a cuboid: the unit that a query skips, decodes and keeps in the cache.
pub const CUBOID_BLOCK_ROWS: usize = 1 << 16;

/// Values of one exact distinct count. Their ids have 32 bits, and a hybrid read needs some too.
pub const MAX_DISTINCT_VALUES: usize = 4_000_000_000;

/// Passes over the facts in one build, each with the slices of the lookups that fit in memory.
pub const MAX_BUILD_PASSES: usize = 256;

/// Jobs that wait for their turn. Each is a record that every commit of a job copies.
pub const MAX_QUEUED_JOBS: usize = 1000;

/// Finished jobs that are kept on record.
pub const KEPT_JOBS: usize = 1000;

/// Tries of a background job that fails for a cause that may pass, such as a full disk.
pub const JOB_ATTEMPTS: u32 = 3;

/// The pause before such a job's second try. It doubles for each further one.
pub const JOB_RETRY_DELAY: std::time::Duration = std::time::Duration::from_secs(1);

/// The pause before a schedule starts a task again that failed, so that it cannot fill the history.
pub const SCHEDULE_RETRY_DELAY: std::time::Duration = std::time::Duration::from_secs(60);

/// Time between looks at what the schedules ask for. One that finds nothing reads no file.
pub const SCHEDULE_TICK: std::time::Duration = std::time::Duration::from_millis(250);

/// Time from a start until the refreshes that were missed, so that first queries have the machine.
pub const START_DELAY: std::time::Duration = std::time::Duration::from_secs(60);

/// Files of one table up to which compaction waits for `REPEATABLE READ` transactions to end.
pub const UNJOINED_FILES: usize = 1000;

/// Small files, or parts of one period, that are joined without waiting for more to come. A query
/// pays a little for each.
pub const CROWDED_PIECES: usize = 8;

/// Time without a new piece after which fewer are joined too.
pub const QUIET_TIME: std::time::Duration = std::time::Duration::from_secs(5);

/// Lists of one distinct count's values before they are joined. A cold hybrid read opens each.
pub const CROWDED_VALUE_FILES: usize = 64;

/// Ranges of changed rows that a cube remembers before the idle ones are forgotten. Each segment's
/// freshness is checked against all of them.
pub const CROWDED_TOUCHES: usize = 64;

/// Bytes of SQL text whose plans are kept. A plan takes about a hundred times its text.
pub const PLAN_CACHE_SQL_BYTES: u64 = 2 << 20;

/// Bytes in a result that is kept, so that no export pushes the cuboids out of the cache. Smaller
/// cuboids than this are themselves as good as a kept result.
pub const CACHED_RESULT_BYTES: usize = 4 << 20;

/// A read of cuboids alone that takes less time than this is not kept: it is about as fast as the cache.
pub const CACHED_RESULT_TIME: std::time::Duration = std::time::Duration::from_millis(5);

/// Levels in a statement's tree, where each link of a chain such as `a OR b OR c` is one. Planning
/// recurses through them, and its time grows faster than their number.
pub const MAX_TREE_DEPTH: usize = 1000;

/// Brackets and subqueries inside one another. The parser recurses through them in large frames.
pub const MAX_NESTING: usize = 100;

/// Relations that one query reads. `WITH` queries are inlined, so each may double the last.
pub const MAX_RELATION_READS: usize = 4096;

/// Nodes in an expression that planning repeats, as `COALESCE` does. Nested repeats double.
pub const MAX_REPEATED_NODES: usize = 10_000;

/// Operators such as `+` in one chain. DataFusion takes time cubic in the depth of nested calls.
pub const MAX_CALL_DEPTH: usize = 128;

/// Rows that `generate_series` makes for one batch, unless its bounds are constants and it streams.
pub const MAX_SERIES_ROWS: usize = 10_000_000;

/// Bytes in the rows of a subquery that cannot be joined, which are held whole.
pub const MAX_SUBQUERY_BYTES: usize = 256 << 20;

/// Bytes of such a subquery's answers that are kept for outer values that come again.
pub const SUBQUERY_CACHE_BYTES: usize = 64 << 20;

/// Compiled regular expressions that are kept. One may take some megabytes.
pub const CACHED_REGEXES: usize = 64;

/// Grouping sets in one query, as in PostgreSQL. Every input row is grouped once for each.
pub const MAX_GROUPING_SETS: usize = 4096;

/// Bytes that a function such as `repeat` makes for one batch, which no memory pool accounts for.
pub const MAX_PADDED_BYTES: usize = 256 << 20;

/// The same for the elements of arrays.
pub const MAX_ARRAY_ELEMENTS: usize = 10_000_000;

/// Bytes in one value of the catalog. sled keeps 16 values to a page, and moves a page of over
/// 128 KiB to a file of its own, which costs two more syncs.
pub const CATALOG_VALUE_BYTES: usize = 2048;

/// Bytes of sled's cache. The catalog is read once, at start, so little is needed.
pub const CATALOG_CACHE_BYTES: u64 = 8 << 20;

/// The step of the kernel's clock for file times: two writes within it can get the same time.
pub const FILE_CLOCK_TICK: std::time::Duration = std::time::Duration::from_millis(10);

/// The step of the coarsest file system's times. What changed more recently is listed again.
pub const COARSEST_FILE_CLOCK: std::time::Duration = std::time::Duration::from_secs(2);

/// Time for which another server may keep silent before a statement that reads from it fails.
pub const SOURCE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

/// Time for which a job waits for another database's next rows. It cannot be canceled meanwhile.
pub const REMOTE_ROWS_PATIENCE: std::time::Duration = SOURCE_TIMEOUT.saturating_mul(20);

/// Bytes that are read of the certificates to trust for such a database. The catalog holds them.
pub const CERTIFICATE_FILE_BYTES: u64 = 1 << 20;

/// Repeats of a failed request to an object store. With their pauses they take about 3 seconds.
pub const OBJECT_RETRIES: usize = 5;

/// Time between a server's looks at the shared log, and so about the most that a replica lags.
pub const FOLLOW_INTERVAL: std::time::Duration = std::time::Duration::from_millis(250);

/// Time between the records in which a server says that it lives, and what it still reads.
pub const HEARTBEAT_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);

/// The default of `--max-lag`, which outlasts the repeats of a failed request.
pub const DEFAULT_MAX_LAG_SECONDS: u64 = 10;

/// What `--max-lag` and `--promote-after` take. Less would mistake one late heartbeat for a failure.
pub const SHARING_SECONDS: std::ops::RangeInclusive<u64> = 2..=86_400;

/// A silent server's files are kept for this many times its `--max-lag`.
pub const PIN_LAGS: u32 = 6;

/// Time for which a server tries to take over from a primary that keeps committing.
pub const TAKEOVER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// Time after which a small request to shared storage on S3 is sent a second time.
pub const HEDGE_DELAY: std::time::Duration = std::time::Duration::from_secs(1);

/// Commits between checkpoints. A starting server reads about so many entries, one request each.
pub const CHECKPOINT_COMMITS: u64 = 128;

/// Entries before a checkpoint that stay, so that a replica which is a little behind need not read it.
pub const KEPT_LOG_ENTRIES: u64 = 128;

/// Time that each file on shared storage adds to the pause between listings, which S3 charges for.
pub const LISTING_PAUSE_PER_FILE: std::time::Duration = std::time::Duration::from_millis(5);

/// Bytes in each part of a large file on its way to S3. That takes 10,000 parts, so 156 GiB.
pub const UPLOAD_PART_BYTES: usize = 16 << 20;

/// Parts of one file that are on their way before its writer waits.
pub const UPLOAD_PARTS_AT_ONCE: usize = 2;

/// Files whose footers are fetched, or that are synced, at once, to hide a store's or a disk's delay.
pub const FILES_AT_ONCE: usize = 16;

/// Bytes at the end of a remote Parquet file that are fetched in the hope of getting its footer.
pub const FOOTER_GUESS_BYTES: u64 = 64 << 10;

/// Rows that a scan hands on at once. A few columns of them fit a core's cache.
pub const SCAN_BATCH_ROWS: usize = 8192;

/// The scale of generated data. Beyond it, the Star Schema Benchmark's order keys outgrow `int4`.
pub const MAX_GENERATED_SCALE: f64 = 350.0;

/// Time between sweeps for unused files. One that finds nothing changed costs no I/O.
pub const SWEEP_INTERVAL: std::time::Duration = std::time::Duration::from_secs(2);

/// Bytes under one checksum, which a read takes whole. It is part of the files' format. The
/// checksums of a table in use stay in memory, at half a megabyte for each gigabyte.
pub const CHECKSUM_BLOCK_BYTES: usize = 16 << 10;

/// Bytes of a data file that are written or copied at once. Most files take one system call.
pub const FILE_BUFFER_BYTES: usize = 16 * CHECKSUM_BLOCK_BYTES;

/// Bytes in the name of a file, as on most file systems.
pub const MAX_FILE_NAME_BYTES: u64 = 255;

/// Columns in one table, as in PostgreSQL. A row group buffers each of them.
pub const MAX_COLUMNS: usize = 1600;

/// Uses of other views and of row policies inside one, at any depth. Planning recurses into each, so a chain of
/// views that each read the last twice would double its work at every link.
pub const MAX_INLINED_VIEWS: usize = 64;

/// Bytes of SQL that are parsed on a connection's own thread, which other clients share.
pub const MAX_INLINE_SQL_BYTES: usize = 8 << 10;

/// Rows in a table's row group: the unit that a scan skips or gives to a core, and a load buffers.
pub const TABLE_ROW_GROUP_ROWS: usize = 256 << 10;

/// Ranges of time in which one statement says that a cube's rows changed. More are joined, though
/// never across a segment's bound. Each is a record, which every check of a segment looks at.
pub const MAX_TOUCHED_RANGES: usize = 256;

/// Bytes of the rows of `RETURNING` that wait in memory for their statement to end. More go to disk.
pub const RETURNED_MEMORY_BYTES: usize = 4 << 20;

/// New rows are checked against a key in lots of the memory limit divided by this. Each lot may
/// take a pass over the table's keys, and is copied a few times.
pub const KEYED_MEMORY_SHARE: usize = 16;

/// Key values that a transaction remembers of the rows in its open file, before it closes that.
pub const MAX_OPEN_KEYS: usize = 256 << 10;

/// Rows in a table's file from which it is left alone: opening it costs little beside reading it.
pub const SMALL_FILE_ROWS: u64 = TABLE_ROW_GROUP_ROWS as u64 / 2;

/// Bytes from which the same holds of a file of wide rows. Joining small ones buffers twice this.
pub const SMALL_FILE_BYTES: u64 = 16 << 20;

/// Rows that are read at once from a file that is being rewritten. A cancel waits for them.
pub const REWRITE_BATCH_ROWS: usize = 8192;

/// Rows by which a sealed segment knows each external file. Late rows seldom repeat all of them,
/// and the catalog holds them for every file.
pub const WITNESS_ROWS: usize = 4;

/// Bytes of `COPY` data that are read at once: enough to pay for a hand-over between threads.
pub const COPY_CHUNK_BYTES: usize = 1 << 20;

/// Bytes that are kept for the last chunk of a file, so that it has the last row that is not blank.
pub const LAST_CHUNK_BYTES: usize = 32 << 10;

/// Chunks that a load parses ahead of its writing, for each core. More would only hold memory.
pub const CHUNKS_AHEAD_PER_CORE: usize = 2;

/// Cells that are found before their columns are parsed. They and their text fit a core's cache.
pub const CELLS_AT_ONCE: usize = 4096;

/// Values in a batch whose columns are encoded on several cores. Fewer do not pay for the hand-over.
pub const MIN_SHARED_VALUES: usize = 32 << 10;

/// Bytes in a row group's dictionary of numbers or times. A larger one saves little space, and
/// filling it is the slowest part of a load.
pub const NUMBER_DICTIONARY_BYTES: usize = 128 << 10;

/// Rows at the top of a CSV file in which its delimiter and its header are looked for.
pub const SAMPLE_ROWS: usize = 100;

/// Bytes in one row of `COPY` data. Without it, one stray quote would hold a whole file in memory.
pub const MAX_COPY_ROW_BYTES: usize = 64 << 20;

/// Streams. Each has a few threads, and a connection and a thread for each of its brokers.
pub const MAX_STREAMS: usize = 64;

/// Partitions of a stream's topic. Each commit writes all of their offsets.
pub const MAX_STREAM_PARTITIONS: usize = 4096;

/// Bytes in a stream's message: four times what Kafka allows by default. A longer one is rejected.
pub const MAX_STREAM_MESSAGE_BYTES: usize = 4 << 20;

/// Bytes of the reason for a reject, which may quote a value of any length.
pub const REJECT_REASON_BYTES: usize = 1000;

/// Time for which a stream gathers messages. Each commit makes a file, and syncs three times.
pub const STREAM_COMMIT_INTERVAL: std::time::Duration = std::time::Duration::from_millis(200);

/// Bytes of messages from which a stream commits sooner. Its client fetches half as much ahead.
pub const STREAM_BATCH_BYTES: usize = 32 << 20;

/// A batch also takes no more than the memory limit divided by this.
pub const STREAM_MEMORY_SHARE: usize = 64;

/// What a message counts for besides its bytes and its row: its place, and a reason to reject it.
pub const STREAM_MESSAGE_OVERHEAD_BYTES: usize = 128;

/// Copies of a batch that exist as it is parsed, filtered and encoded. All are charged.
pub const STREAM_COPIES: usize = 4;

/// Bytes of a batch that are charged at once. A stream keeps one step, so it goes on under pressure.
pub const STREAM_STEP_BYTES: usize = 256 << 10;

/// Messages that one core parses at a time: enough to pay for a hand-over between threads.
pub const MESSAGES_AT_ONCE: usize = 4096;

/// Bytes of a bundle's manifest, which is read whole: room for about a million files.
pub const MAX_MANIFEST_BYTES: u64 = 128 << 20;

/// Earlier layouts of a bundle's cube. Each costs a copy of the planned definition.
pub const MAX_BUNDLE_LAYOUTS: usize = 1024;

/// Bytes of the footer of a bundle's file, which is held until the rest has been copied.
pub const MAX_BUNDLE_FOOTER_BYTES: u64 = 64 << 20;

/// Time between a stream's questions about its topic, which give its lag and any new partitions.
pub const STREAM_LOOK_INTERVAL: std::time::Duration = std::time::Duration::from_millis(500);

/// Time for which the brokers may leave such a question open before that counts as an outage.
pub const BROKER_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

/// Offsets by which a stream first goes back to check a gap. The distance then doubles.
pub const STREAM_REWIND_OFFSETS: i64 = 1024;

/// The pause before a stream that has failed connects again.
pub const STREAM_RETRY_DELAY: std::time::Duration = std::time::Duration::from_secs(1);

/// Time that a stream waits for a lock before it says so, and sees whether it is still to run.
pub const STREAM_LOCK_PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

/// Rows from streams, or time since the last refresh, after which a cube takes them in. Until then
/// each query reads them raw.
pub const STREAM_FOLD_ROWS: u64 = 1_000_000;
pub const STREAM_FOLD_TIME: std::time::Duration = std::time::Duration::from_secs(10);

/// Rows from which a build or a query goes to workers, and the fewest in a task, unless the operator
/// says otherwise. Fewer take less time in the server than the trip does.
pub const TASK_ROWS: u64 = 50_000_000;

/// The most rows in a task, as a multiple of that. It is the work that a lost worker's core costs.
pub const TASK_ROWS_SPAN: u64 = 5;

/// Bytes in a message within a cluster. A plan names every row group that it reads.
pub const MAX_CLUSTER_MESSAGE_BYTES: usize = 1 << 30;

/// How often a server asks the scheduler for its workers, and a worker tries to join it.
pub const CLUSTER_TICK: std::time::Duration = std::time::Duration::from_millis(500);

/// Silence after which a worker or a scheduler counts as lost. A busy worker speaks every 5 seconds.
pub const CLUSTER_SILENCE: std::time::Duration = std::time::Duration::from_secs(12);

/// How long a build waits for a scheduler that has workers, and how often a step of it is tried.
pub const CLUSTER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
pub const CLUSTER_ATTEMPTS: usize = 5;

/// Files whose footers a worker keeps.
pub const WORKER_FILES: usize = 10_000;
