//! Sessions and transactions, and running a statement in one.

mod admin;
mod context;
mod control;
mod cubes;
mod database;
mod ddl;
mod dispatch;
mod load;
mod notice;
mod outcome;
mod query;
mod session;
mod settings;
mod system_views;
mod transaction;

pub use crate::catalog::Verifier;
pub use admin::ADMIN;
pub use context::Context;
pub use database::{Config, DATABASE, Database};
pub use load::CopyIn;
pub use notice::{Notice, Notifier};
pub use outcome::{Outcome, Rows};
pub use session::{Prepared, Session};
pub use settings::Routing;
pub use transaction::Status;
