//! The allowed local folders as a read-only object store, for a library that follows a log's paths.

use std::fmt;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::storage::AllowedPaths;

#[derive(Debug)]
pub(super) struct Confined(pub AllowedPaths, pub LocalFileSystem);

impl Confined {
    fn check(&self, key: Option<&Path>) -> Result<()> {
        let path = format!("/{}", key.map_or("", Path::as_ref));
        self.0
            .check(path.as_ref())
            .map(drop)
            .map_err(|refusal| Error::PermissionDenied {
                path,
                source: refusal.into(),
            })
    }
}

fn read_only<T>() -> Result<T> {
    Err(Error::NotSupported {
        source: "an external table's files are never written".into(),
    })
}

impl fmt::Display for Confined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the allowed folders")
    }
}

#[async_trait]
impl ObjectStore for Confined {
    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        self.check(Some(key))?;
        self.1.get_opts(key, options).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        match self.check(prefix) {
            Ok(()) => self.1.list(prefix),
            Err(refusal) => stream::iter([Err(refusal)]).boxed(),
        }
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.check(prefix)?;
        self.1.list_with_delimiter(prefix).await
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        read_only()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        read_only()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        stream::iter([read_only()]).boxed()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        read_only()
    }
}
