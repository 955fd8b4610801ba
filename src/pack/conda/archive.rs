//! The two containers of a conda package.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::paths;
use crate::base::archive::zip::ZipWriter;
use crate::base::archive::{bzip2, tar};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::tree::{File, Tree};
use crate::model::format::Format;
use crate::model::staged::Placeholders;
use crate::pack::payload::{Folders, Payload, Written};

pub struct Contents<'a> {
    pub format: Format,
    /// `NAME-VERSION-BUILD`.
    pub stem: &'a str,
    pub payload: Payload<'a>,
    pub placeholders: &'a Placeholders,
    /// `info/`, without the lists of files, which take their hashes.
    pub info: Tree,
}

impl Contents<'_> {
    pub fn file_name(&self) -> String {
        format!("{}{}", self.stem, self.format.extension())
    }

    pub fn write(&self, cx: &Context, folders: &Folders) -> Result<Written> {
        let name = self.file_name();

        // The lists follow from the payload and the placeholders.
        let mut rest = self.info.clone();
        rest.put(
            "placeholders",
            File::of_bytes(serde_json::to_vec(self.placeholders)?),
        );

        self.payload.write_package(folders, &name, &rest, |path| {
            let progress = cx
                .report
                .task(&format!("packing {name}"), self.payload.tree.size());

            match self.format {
                Format::TarBz2 => self.write_tar_bz2(cx, path, &*progress),
                _ => self.write_conda(cx, path, &*progress),
            }
        })
    }

    fn whole_info(&self) -> Result<Tree> {
        let mut info = self.info.clone();
        paths::add_lists(&mut info, self.payload.tree, self.placeholders)?;

        Ok(info)
    }

    /// One tar. Clients look for `info/` at its start, so the files are hashed ahead.
    fn write_tar_bz2(
        &self,
        cx: &Context,
        path: &Path,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let info = self.whole_info()?;
        let mut file = BufWriter::new(fs_err::File::create(path)?);

        bzip2::write(cx.threads, &mut file, |out| {
            tar::write(&[&info, self.payload.tree], cx.time, out, progress)
        })?;

        Ok(file.flush()?)
    }

    /// A zip of two tars. The payload goes first, and its files are hashed as they are compressed.
    fn write_conda(&self, cx: &Context, path: &Path, progress: &dyn Fn(u64)) -> Result<()> {
        let payload = self.payload.tree;
        let mut zip = ZipWriter::create(path, cx.time)?;

        zip.add_stored("metadata.json", 0, |out| {
            Ok(out.write_all(br#"{"conda_pkg_format_version": 2}"#)?)
        })?;

        let mut newly_compressed = None;
        let payload_name = format!("pkg-{}.tar.zst", self.stem);
        zip.add_stored(&payload_name, tar::size_bound(payload), |out| {
            if let Some(mut compressed) = self.payload.restore() {
                io::copy(&mut compressed.bytes, out)?;
            } else {
                let start = out.offset;
                tar::write_zstd(payload, cx.time, cx.threads, out, progress)?;
                newly_compressed = Some(start..out.offset);
            }
            Ok(())
        })?;

        let info = self.whole_info()?;
        let info_name = format!("info-{}.tar.zst", self.stem);
        zip.add_stored(&info_name, tar::size_bound(&info), |out| {
            tar::write_zstd(&info, cx.time, cx.threads, out, &|_| ())
        })?;
        zip.finish()?;

        match newly_compressed {
            Some(range) => self.payload.store(path, range, Vec::new()),
            None => Ok(()),
        }
    }
}
