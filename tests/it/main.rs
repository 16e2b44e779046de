//! Tests of the real binary, through SQL over the wire.

mod harness;
mod raw;

mod access;
mod changes;
#[cfg_attr(not(feature = "cluster"), path = "cluster/absent.rs")]
mod cluster;
mod conditions;
mod copy;
mod copy_files;
mod cubes;
mod demo;
mod durability;
mod export;
mod external_tables;
mod fuzzed;
mod generate;
mod http;
mod lake;
mod limits;
mod locks;
mod login;
mod parameters;
mod protocol;
mod reports;
mod saved_files;
mod scripts;
mod serve;
mod sketches;
mod star_joins;
#[cfg_attr(not(feature = "kafka"), path = "streams/absent.rs")]
mod streams;
mod tables;
mod text_tables;
mod tls;
mod transactions;
mod types;
mod upkeep;
mod windows;
mod workloads;
