//! Sessions and transactions, and running a statement in one.

mod admin;
mod context;
mod control;
mod cubes;
mod cursor;
mod database;
mod ddl;
mod dispatch;
mod expression;
mod inner_query;
mod load;
mod modify;
mod namespace;
mod notice;
mod origin;
mod outcome;
mod portal;
mod prepared;
mod query;
mod session;
mod settings;
mod system;
mod transaction;
mod views;

pub use crate::catalog::Verifier;
pub use admin::ADMIN;
pub use context::Context;
pub use database::{Config, DATABASE, Database};
pub use load::{BINARY_COPY_HEADER, CopyIn, CopyOut, Dialect};
pub use notice::{Notice, Notifier};
pub use outcome::{Outcome, Rows};
pub use portal::Portal;
pub use prepared::Prepared;
pub use session::Session;
pub use settings::Routing;
pub use transaction::Status;
