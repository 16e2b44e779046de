//! `delta_kernel`'s own engine, kept to one store. It would fetch any signed URL that a log names.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use delta_kernel::schema::SchemaRef;
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize,
    FileSlice, JsonHandler, KernelError, KernelResult, KernelResultIteratorStatic, ParquetFooter,
    ParquetHandler, PredicateRef, StorageHandler,
};
use delta_kernel_default_engine::DefaultEngine;
use delta_kernel_default_engine::executor::tokio::TokioBackgroundExecutor;
use object_store::ObjectStore;
use url::Url;

/// It outlives every engine, since the connections that a store pools may be running on it.
static THREAD: LazyLock<Arc<TokioBackgroundExecutor>> = LazyLock::new(Arc::default);

#[derive(Clone)]
pub(super) struct StoreEngine(Arc<DefaultEngine<TokioBackgroundExecutor>>);

impl StoreEngine {
    pub fn new(store: Arc<dyn ObjectStore>) -> Self {
        Self(Arc::new(
            DefaultEngine::builder(store)
                .with_task_executor(THREAD.clone())
                .build(),
        ))
    }
}

fn check(url: &Url) -> KernelResult<()> {
    match url.scheme() {
        "file" | "s3" | "s3a" => Ok(()),
        scheme => Err(KernelError::unsupported(format!("a file in {scheme}://"))),
    }
}

fn read_only<T>() -> KernelResult<T> {
    Err(KernelError::unsupported("writing to an external table"))
}

impl Engine for StoreEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        self.0.evaluation_handler()
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        self.0.json_handler()
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for StoreEngine {
    fn list_from(&self, path: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        self.0.storage_handler().list_from(path)
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        files.iter().try_for_each(|(url, _)| check(url))?;
        self.0.storage_handler().read_files(files)
    }

    fn head(&self, path: &Url) -> KernelResult<FileMeta> {
        self.0.storage_handler().head(path)
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        read_only()
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> KernelResult<()> {
        read_only()
    }

    fn delete(&self, _: &Url) -> KernelResult<()> {
        read_only()
    }
}

impl ParquetHandler for StoreEngine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        predicate: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        files.iter().try_for_each(|file| check(&file.location))?;
        self.0
            .parquet_handler()
            .read_parquet_files(files, schema, predicate)
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        check(&file.location)?;
        self.0.parquet_handler().read_parquet_footer(file)
    }

    fn write_parquet_file(
        &self,
        _: Url,
        _: KernelResultIteratorStatic<Box<dyn EngineData>>,
    ) -> KernelResult<FileSize> {
        read_only()
    }
}
