//! The command line.

mod backup;
mod backup_socket;
mod cluster;
mod command;
mod demo;
mod generate;
mod logging;
mod resolve;
mod server;
mod settings;

pub use command::main;
pub use server::Server;
pub use settings::Settings;
