//! Tests of the real binary, through SQL over the wire.

mod harness;
mod raw;

mod copy;
mod cubes;
mod demo;
mod durability;
mod export;
mod external_tables;
mod generate;
mod login;
mod parameters;
mod protocol;
mod scripts;
mod serve;
mod sketches;
mod tables;
mod transactions;
mod types;
mod workloads;
