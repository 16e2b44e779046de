//! Shared storage on S3.

use std::path::PathBuf;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use object_store::{Error as Failure, ObjectMeta, ObjectStoreExt, PutMode};

use super::network::wait;
use super::object::{failed, unwritten};
use super::{Bucket, Credentials, S3Location, Shelf};
use crate::limits::{FILE_BUFFER_BYTES, HEDGE_DELAY};
use crate::types::{Result, SqlState};

/// The variables that may name the endpoint, the strongest first.
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];

/// A folder of a bucket.
#[derive(Clone, Debug)]
pub struct Prefix {
    pub bucket: Bucket,
    folder: Key,
}

impl Prefix {
    /// `folder` is as a URL has it.
    pub fn open(bucket: &str, folder: &str) -> Result<Self> {
        let endpoint = ENDPOINTS.iter().find_map(|name| std::env::var(name).ok());
        Ok(Self {
            bucket: Bucket::open(&S3Location {
                bucket: bucket.into(),
                key: String::new(),
                // Whoever writes `http://` need not also set AWS_ALLOW_HTTP.
                endpoint: endpoint.filter(|endpoint| endpoint.starts_with("http://")),
                region: None,
                credentials: Credentials::Server,
            })?,
            folder: Key::from_url_path(folder)
                .map_err(|error| SqlState::CONFIG_FILE_ERROR.error(error.to_string()))?,
        })
    }

    pub fn of(bucket: Bucket, folder: Key) -> Self {
        Self { bucket, folder }
    }

    pub fn key(&self, key: &str) -> Key {
        let parts = key.split('/').map(Into::into);
        self.folder.parts().chain(parts).collect()
    }

    /// What errors call an object.
    pub fn path(&self, key: &str) -> PathBuf {
        self.bucket.path(&self.key(key))
    }

    /// Whether it was written.
    fn write(&self, key: &str, bytes: Bytes, mode: PutMode) -> Result<bool> {
        let (store, path, key) = (self.bucket.store.clone(), self.path(key), self.key(key));
        let is_conditional = mode == PutMode::Create;
        wait(async move {
            let put = || store.put_opts(&key, bytes.clone().into(), mode.clone().into());
            let written = match bytes.len() <= FILE_BUFFER_BYTES {
                true => hedged(put).await,
                false => put().await,
            };
            match written {
                Ok(_) => Ok(true),
                Err(Failure::AlreadyExists { .. }) if is_conditional => Ok(false),
                Err(error) => Err(unwritten(&path, &error)),
            }
        })
    }
}

impl Shelf for Prefix {
    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let (store, path, key) = (self.bucket.store.clone(), self.path(key), self.key(key));
        wait(async move {
            match async { hedged(|| store.get(&key)).await?.bytes().await }.await {
                Err(Failure::NotFound { .. }) => Ok(None),
                bytes => bytes.map(Some).map_err(|error| failed(&path, &error)),
            }
        })
    }

    fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.write(key, bytes, PutMode::Overwrite).map(drop)
    }

    fn create(&self, key: &str, bytes: Bytes) -> Result<bool> {
        self.write(key, bytes, PutMode::Create)
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let (store, path, key) = (
            self.bucket.store.clone(),
            self.path(folder),
            self.key(folder),
        );
        let offset = (!after.is_empty()).then(|| self.key(&format!("{folder}/{after}")));
        let folder = format!("{key}/");
        let all: Vec<ObjectMeta> = wait(async move {
            let all = match &offset {
                Some(from) => {
                    hedged(|| store.list_with_offset(Some(&key), from).try_collect()).await
                }
                None => store.list(Some(&key)).try_collect().await,
            };
            all.map_err(|error| failed(&path, &error))
        })?;
        let names =
            (all.iter()).filter_map(|object| object.location.as_ref().strip_prefix(&folder));
        let names = names.filter(|name| *name > after && !name.contains('/'));
        Ok(names.map(str::to_owned).collect())
    }

    fn remove(&self, folder: &str, names: &[String]) -> Result<()> {
        let key = |name| Ok(self.key(&format!("{folder}/{name}")));
        let keys: Vec<_> = names.iter().map(key).collect();
        let (store, path) = (self.bucket.store.clone(), self.path(folder));
        wait(async move {
            let (mut removals, mut outcome) =
                (store.delete_stream(stream::iter(keys).boxed()), Ok(()));
            while let Some(removal) = removals.next().await {
                match removal {
                    Ok(_) | Err(Failure::NotFound { .. }) => {}
                    Err(error) => outcome = Err(unwritten(&path, &error)),
                }
            }
            outcome
        })
    }
}

/// The first answer to a small request, which is sent again if it is slow. One stuck connection
/// would otherwise outlast the bound on the lag, or a lease.
async fn hedged<F: Future>(request: impl Fn() -> F) -> F::Output {
    let again = async {
        tokio::time::sleep(HEDGE_DELAY).await;
        request().await
    };
    tokio::select! {
        answer = request() => answer,
        answer = again => answer,
    }
}
