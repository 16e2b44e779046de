//! Where files are, local or on S3, and the credentials that reach them.

use super::options::{Unread, invalid};
use crate::backend::{Credentials, S3Location, Secret};
use crate::catalog::Location;
use crate::exec::Context;
use crate::exec::load::local_path;
use crate::types::{Result, SqlState, unsupported};

pub(super) fn located(written: &str, options: &mut Unread) -> Result<Location> {
    let Some((scheme, rest)) = written.split_once("://") else {
        return local_path(written).map(Location::Local);
    };
    if !["s3", "s3a"].contains(&scheme) {
        return Err(unsupported(format!("a location in {scheme}://"))
            .hint("Name a local file or folder, or one in s3://."));
    }
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name = |text: &str| {
        !text.is_empty()
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    if !is_name(bucket) || key.starts_with('/') {
        return Err(SqlState::INVALID_PARAMETER_VALUE
            .error("the location is not a bucket and a key")
            .hint("Write 's3://bucket/folder/', and give the keys in WITH (...)."));
    }
    let (endpoint, region) = (options.take("endpoint"), options.take("region"));
    let is_address =
        |url: url::Url| ["http", "https"].contains(&url.scheme()) && !url.authority().contains('@');
    if endpoint
        .as_ref()
        .is_some_and(|endpoint| !endpoint.parse().is_ok_and(is_address))
    {
        return Err(invalid("endpoint", "...").hint("Write 'https://host:port'."));
    }
    if let Some(region) = region.as_ref().filter(|region| !is_name(region)) {
        return Err(invalid("region", region));
    }
    Ok(Location::S3(S3Location {
        bucket: bucket.to_owned(),
        key: key.to_owned(),
        endpoint,
        region,
        credentials: Credentials::Anonymous,
    }))
}

/// A location that no table has, with the options that say how to reach it.
pub fn reachable(context: &Context, written: &str, options: &mut Unread) -> Result<Location> {
    let mut location = located(written, options)?;
    set_credentials(context, &mut location, options)?;
    Ok(location)
}

/// Says whether the options have any.
pub(super) fn set_credentials(
    context: &Context,
    location: &mut Location,
    options: &mut Unread,
) -> Result<bool> {
    let Location::S3(at) = location else {
        return Ok(false);
    };
    let [id, secret, token] = ["access_key_id", "secret_access_key", "session_token"]
        .map(|name| options.take(name).map(Secret));
    at.credentials = match (options.take("credentials").as_deref(), id, secret, token) {
        (None, None, None, None) => return Ok(false),
        (None, Some(id), Some(secret), token) => Credentials::Keys { id, secret, token },
        (Some("server"), None, None, None) => {
            context.check_superuser("use the server's own credentials")?;
            Credentials::Server
        }
        _ => {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error("the credentials for S3 are incomplete, or of two kinds")
                .hint("Give access_key_id and secret_access_key, or credentials = 'server', or neither."));
        }
    };
    Ok(true)
}
