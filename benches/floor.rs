//! The bare compressors, at the packer's usual levels, on a folder's bytes: no hashing, no archive, nothing written.

use std::io::{Read, Write};
use std::path::Path;

use rayon::prelude::*;

fn read_all(path: &Path, into: &mut Vec<u8>) -> std::io::Result<()> {
    if path.is_symlink() {
        return Ok(());
    }
    if path.is_file() {
        return std::fs::File::open(path)?.read_to_end(into).map(drop);
    }
    let mut children = std::fs::read_dir(path)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| read_all(child, into))
}

fn deflated_size(chunk: &[u8]) -> usize {
    let mut compressor =
        libdeflater::Compressor::new(libdeflater::CompressionLvl::new(5).unwrap_or_default());
    let mut out = vec![0; compressor.deflate_compress_bound(chunk.len())];
    compressor.deflate_compress(chunk, &mut out).unwrap_or(0)
}

/// Takes `deflate` or `zstd`, and a folder. Prints the seconds and the compressed bytes.
fn main() -> std::io::Result<()> {
    let (arguments, mut bytes): (Vec<String>, _) = (std::env::args().collect(), Vec::new());
    read_all(arguments[2].as_ref(), &mut bytes)?;
    let start = std::time::Instant::now();
    let size = if arguments[1] == "deflate" {
        bytes.par_chunks(2 << 20).map(deflated_size).sum()
    } else {
        let mut encoder = zstd::Encoder::new(Vec::new(), 9)?;
        encoder.window_log(27)?;
        encoder.long_distance_matching(true)?;
        encoder.multithread(rayon::current_num_threads() as u32)?;
        encoder.write_all(&bytes)?;
        encoder.finish()?.len()
    };
    println!("{} {size}", start.elapsed().as_secs_f64());
    Ok(())
}
