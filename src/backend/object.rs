//! Objects on S3.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::path::Path as Key;
use object_store::{
    ClientOptions, GetOptions, OBJECT_STORE_COALESCE_DEFAULT, ObjectMeta, ObjectStore,
    ObjectStoreExt, RetryConfig, coalesce_ranges,
};

use super::network::{wait, with_causes};
use super::{Credentials, S3Location, changed};
use crate::limits::{OBJECT_RETRIES, SOURCE_TIMEOUT};
use crate::types::{Error, Result, SqlState};

/// The most that one request asks for, so that a slow link too is done within the timeout.
pub const REQUEST_BYTES: u64 = 8 << 20;

const REQUESTS_AT_ONCE: usize = 4;

#[derive(Clone, Debug)]
pub struct Bucket {
    pub name: Arc<str>,
    pub store: Arc<dyn ObjectStore>,
}

impl Bucket {
    pub fn open(at: &S3Location) -> Result<Self> {
        let mut builder = match &at.credentials {
            Credentials::Server => AmazonS3Builder::from_env(),
            Credentials::Anonymous => AmazonS3Builder::new().with_skip_signature(true),
            Credentials::Keys { id, secret, token } => {
                let keyed = AmazonS3Builder::new()
                    .with_access_key_id(&id.0)
                    .with_secret_access_key(&secret.0);
                token
                    .iter()
                    .fold(keyed, |keyed, token| keyed.with_token(&token.0))
            }
        };
        if let Some(endpoint) = &at.endpoint {
            let client = ClientOptions::new().with_timeout(SOURCE_TIMEOUT);
            builder = builder
                .with_client_options(client.with_allow_http(endpoint.starts_with("http://")))
                .with_endpoint(endpoint);
        }
        if let Some(region) = &at.region {
            builder = builder.with_region(region);
        }
        let retry = RetryConfig {
            max_retries: OBJECT_RETRIES,
            retry_timeout: SOURCE_TIMEOUT,
            ..RetryConfig::default()
        };
        let store = builder
            .with_bucket_name(&at.bucket)
            .with_retry(retry)
            .build();
        Ok(Self {
            name: at.bucket.as_str().into(),
            store: Arc::new(store.map_err(|error| failed(&at.bucket, &error))?),
        })
    }

    /// What errors call an object.
    pub fn path(&self, key: &Key) -> PathBuf {
        format!("s3://{}/{key}", self.name).into()
    }

    /// Every object under a folder, over however many pages.
    pub fn list(&self, folder: &Key) -> Result<Vec<ObjectMeta>> {
        let (all, path) = (self.store.list(Some(folder)), self.path(folder));
        wait(async move {
            all.try_collect()
                .await
                .map_err(|error| failed(&path, &error))
        })
    }

    pub fn find(&self, key: &Key) -> Result<Option<ObjectMeta>> {
        find_object(&self.store, key, self.path(key))
    }
}

/// What `store` has at `key`, which errors call `path`.
pub fn find_object(
    store: &Arc<dyn ObjectStore>,
    key: &Key,
    path: PathBuf,
) -> Result<Option<ObjectMeta>> {
    let (store, key) = (store.clone(), key.clone());
    wait(async move {
        match store.head(&key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map(Some).map_err(|error| failed(&path, &error)),
        }
    })
}

pub fn parse_key(key: &str) -> Result<Key> {
    Key::parse(key).map_err(|error| SqlState::INVALID_PARAMETER_VALUE.error(error.to_string()))
}

/// One version of an object.
#[derive(Clone, Debug)]
pub struct Object {
    pub bucket: Bucket,
    pub key: Key,
    pub bytes: u64,
    /// None if it is never written again.
    pub tag: Option<String>,
}

impl Object {
    /// Fails if the object is no longer this version.
    pub fn fetch(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let object = self.clone();
        wait(async move {
            let fetch = |range| object.fetch_in_pieces(range);
            coalesce_ranges(&ranges, fetch, OBJECT_STORE_COALESCE_DEFAULT).await
        })
    }

    async fn fetch_in_pieces(&self, range: Range<u64>) -> Result<Bytes> {
        let starts = range.clone().step_by(REQUEST_BYTES as usize);
        let pieces = stream::iter(starts)
            .map(|start| self.fetch_piece(start..range.end.min(start + REQUEST_BYTES)));
        let mut pieces: Vec<Bytes> = pieces.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(match pieces.len() {
            1 => pieces.swap_remove(0),
            _ => pieces.concat().into(),
        })
    }

    async fn fetch_piece(&self, range: Range<u64>) -> Result<Bytes> {
        let options = GetOptions {
            if_match: self.tag.clone(),
            range: Some(range.into()),
            ..GetOptions::default()
        };
        let path = || self.bucket.path(&self.key);
        let failed = |error| match error {
            object_store::Error::Precondition { .. } => changed(&path()),
            error => failed(&path(), &error),
        };
        let reply = self
            .bucket
            .store
            .get_opts(&self.key, options)
            .await
            .map_err(failed)?;
        // Not every server heeds the condition.
        if reply.meta.size != self.bytes || (self.tag.is_some() && reply.meta.e_tag != self.tag) {
            return Err(changed(&path()));
        }
        reply.bytes().await.map_err(failed)
    }
}

pub fn unwritten(path: &impl std::fmt::Debug, error: &object_store::Error) -> Error {
    SqlState::IO_ERROR.error(format!(
        "could not write {path:?}: {}",
        without_reply(error)
    ))
}

pub(super) fn failed(path: &impl std::fmt::Debug, error: &object_store::Error) -> Error {
    let state = match error {
        object_store::Error::NotFound { .. } => SqlState::UNDEFINED_FILE,
        _ => SqlState::IO_ERROR,
    };
    state.error(format!("could not read {path:?}: {}", without_reply(error)))
}

/// An error's text. Of a server's reply only the code is kept, since the rest can quote credentials.
pub fn without_reply(error: &(dyn std::error::Error + 'static)) -> String {
    let text = with_causes(error);
    let Some((before, reply)) = text.split_once('<') else {
        return text;
    };
    let code = reply
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split_once('<'));
    format!("{before}{}", code.map_or("", |(code, _)| code))
}
