//! Downloads a file of any size, resuming where a connection broke off, and hashes it on the way.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use reqwest::{Response, StatusCode};

use super::address::Address;
use super::connection::{block_on, with_retries};
use crate::base::digest::{Hasher, Sha256};
use crate::base::error::Result;
use crate::base::report::{Progress, Report};
use crate::base::retry::Retryable;

impl Address {
    /// Downloads into a file, going on from where that file ends. Returns the hash of all of it.
    pub fn download(&self, to: &Path, name: &str, report: &dyn Report) -> Result<Sha256> {
        if let Some(path) = self.local_path() {
            fs_err::copy(path, to)?;
            return Sha256::of_file(to);
        }

        let mut download = Download {
            address: self,
            file: to,
            name,
            report,
            progress: None,
            furthest: length_of(to),
        };

        match with_retries(|| download.run_while_advancing())? {
            Some(hash) => Ok(hash),
            None => Sha256::of_file(to),
        }
    }

    /// Hashes what the address serves, and keeps none of it. `None` if it is not there.
    pub fn sha256(&self) -> Result<Option<Sha256>> {
        with_retries(|| block_on(self.hash_body()))
    }

    async fn hash_body(&self) -> Result<Option<Sha256>> {
        let Some(mut response) = self.get(0).await? else {
            return Ok(None);
        };

        let mut hasher = Hasher::default();
        while let Some(chunk) = self.next_chunk(&mut response).await? {
            hasher.update(chunk.as_ref());
        }
        Ok(Some(hasher.finish()))
    }
}

/// What the attempts at one download share.
struct Download<'a> {
    address: &'a Address,
    file: &'a Path,
    name: &'a str,
    report: &'a dyn Report,
    /// It starts with the first reply, which tells the size.
    progress: Option<Progress>,
    /// The most bytes that the file has held.
    furthest: u64,
}

impl Download<'_> {
    /// An attempt that got further than any before it is no failure, however poor the line.
    fn run_while_advancing(&mut self) -> Result<Option<Sha256>> {
        loop {
            let failure = match block_on(self.attempt()) {
                Err(failure) if failure.is_worth_retrying() => failure,
                outcome => return outcome,
            };

            let size = length_of(self.file);
            if size <= self.furthest {
                return Err(failure);
            }
            self.furthest = size;
        }
    }

    /// Gives the file's hash if every byte of it came in this attempt.
    async fn attempt(&mut self) -> Result<Option<Sha256>> {
        let mut offset = length_of(self.file);
        let Some(response) = self.address.get(offset).await? else {
            return Err(self.address.not_found());
        };

        let mut file = fs_err::OpenOptions::new()
            .create(true)
            .write(true)
            .open(self.file)?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            offset = 0;
            file.set_len(0)?;
        }
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return Err(self.address.unreachable("the server refused to resume"));
        }
        file.seek(SeekFrom::Start(offset))?;

        self.save_body(response, file, offset).await
    }

    async fn save_body(
        &mut self,
        mut response: Response,
        mut file: fs_err::File,
        offset: u64,
    ) -> Result<Option<Sha256>> {
        let total = offset + response.content_length().unwrap_or(0);
        let start_task = || self.report.task(&format!("fetching {}", self.name), total);
        let progress = self.progress.get_or_insert_with(start_task);

        let mut hasher = (offset == 0).then(Hasher::default);
        let mut done = offset;
        while let Some(chunk) = self.address.next_chunk(&mut response).await? {
            let chunk = chunk.as_ref();
            file.write_all(chunk)?;
            if let Some(hasher) = &mut hasher {
                hasher.update(chunk);
            }

            done += chunk.len() as u64;
            progress(done);
        }
        Ok(hasher.map(Hasher::finish))
    }
}

/// A file that is not there has no bytes yet.
fn length_of(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}
