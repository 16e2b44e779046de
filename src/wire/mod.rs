//! The PostgreSQL protocol: login, simple and extended queries, COPY and cancellation.
//!
//! `pgwire` supplies SCRAM and the messages. The loop is ours, so that a result of any size
//! streams in bounded memory and a small one takes a single write.

mod client;
mod connection;
mod copy;
mod copy_out;
mod extended;
mod listener;
mod login;
mod reply;
mod request;
mod rows;
mod scram;
mod socket;
mod statement;

pub use listener::{Encryption, serve};
