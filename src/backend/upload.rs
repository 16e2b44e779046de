//! Writes an object of any size with little memory.

use object_store::{ObjectStoreExt, WriteMultipart};
use parking_lot::Mutex;

use super::network::{NETWORK, wait};
use super::object::unwritten;
use super::{Prefix, Shelf};
use crate::limits::{UPLOAD_PART_BYTES, UPLOAD_PARTS_AT_ONCE};
use crate::types::{Result, SqlState};

/// An object that does not exist until it is finished. A small one takes one request.
pub struct Upload {
    prefix: Prefix,
    key: String,
    /// What has not been sent.
    held: Vec<u8>,
    /// None before the first part, and after a failure.
    parts: Mutex<Option<WriteMultipart>>,
    has_parts: bool,
}

impl Upload {
    pub fn new(prefix: Prefix, key: String) -> Self {
        Self {
            prefix,
            key,
            held: Vec::new(),
            parts: Mutex::default(),
            has_parts: false,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.held.extend_from_slice(bytes);
        match self.held.len() < UPLOAD_PART_BYTES {
            true => Ok(()),
            false => self.send(false),
        }
    }

    /// Makes the object appear, durably.
    pub fn finish(&mut self) -> Result<()> {
        match self.has_parts {
            true => self.send(true),
            false => (self.prefix).put(&self.key, std::mem::take(&mut self.held).into()),
        }
    }

    fn send(&mut self, is_last: bool) -> Result<()> {
        let (begun, path) = (self.parts.get_mut().take(), self.prefix.path(&self.key));
        if std::mem::replace(&mut self.has_parts, true) && begun.is_none() {
            return Err(SqlState::IO_ERROR.error(format!("a part of {path:?} was not written")));
        }
        let (store, key) = (self.prefix.bucket.store.clone(), self.prefix.key(&self.key));
        let bytes = std::mem::take(&mut self.held).into();
        let send = async move {
            let mut parts = match begun {
                Some(parts) => parts,
                None => {
                    let upload = store.put_multipart(&key).await?;
                    WriteMultipart::new_with_chunk_size(upload, UPLOAD_PART_BYTES)
                }
            };
            parts.put(bytes);
            let most = if is_last { 0 } else { UPLOAD_PARTS_AT_ONCE };
            if let Err(error) = parts.wait_for_capacity(most).await {
                NETWORK.spawn(parts.abort());
                return Err(error);
            }
            match is_last {
                true => parts.finish().await.map(|_| None),
                false => Ok(Some(parts)),
            }
        };
        *self.parts.get_mut() =
            wait(async move { send.await.map_err(|error| unwritten(&path, &error)) })?;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(parts) = self.parts.get_mut().take() {
            NETWORK.spawn(parts.abort());
        }
    }
}
