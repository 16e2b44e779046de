//! A place on S3 and the way in, as the catalog stores them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct S3Location {
    pub bucket: String,
    /// A folder's is empty or ends in `/`.
    pub key: String,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub credentials: Credentials,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credentials {
    Anonymous,
    /// Those of the server's environment or its cloud role.
    Server,
    Keys {
        id: Secret,
        secret: Secret,
        token: Option<Secret>,
    },
}

/// Text that no debug output shows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}
