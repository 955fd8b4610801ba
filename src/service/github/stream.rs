//! Sends a file as a request's body, and notices when that stalls.
//!
//! octocrab would hold the entire file in memory, so uploads go through reqwest itself.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use http::header;
use reqwest::{Body, RequestBuilder, Response};
use tokio::fs::File;
use tokio::io::AsyncReadExt;

use super::failure::Reply;
use crate::base::net::{self, with_timeout};
use crate::base::report::Progress;

const CHUNK_SIZE: usize = 256 << 10;
/// After the last byte, the server gets one more timeout for each this many bytes, to store them.
const BYTES_STORED_PER_TIMEOUT: u64 = 256 << 20;

/// The error says why no reply came.
pub async fn send_file(
    request: RequestBuilder,
    path: &Path,
    size: u64,
    progress: Progress,
) -> Result<Reply, String> {
    let file = File::open(path).await.map_err(|error| error.to_string())?;
    let sent = Arc::new(AtomicU64::new(0));

    let request = request
        .header(header::CONTENT_TYPE, "application/octet-stream")
        .header(header::CONTENT_LENGTH, size)
        .body(counting_body(file, sent.clone(), progress));
    let response = send_unless_stalled(request, &sent, size).await?;

    Ok(Reply {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        body: with_timeout(response.text()).await?,
    })
}

/// Adds the size of each chunk to `sent`, as the connection takes it.
fn counting_body(file: File, sent: Arc<AtomicU64>, progress: Progress) -> Body {
    let chunks = futures_util::stream::try_unfold(file, next_chunk);
    let counted = chunks.inspect_ok(move |chunk| {
        let count = chunk.len() as u64;
        progress(sent.fetch_add(count, Relaxed) + count);
    });

    Body::wrap_stream(counted)
}

async fn next_chunk(mut file: File) -> std::io::Result<Option<(Vec<u8>, File)>> {
    let mut chunk = Vec::with_capacity(CHUNK_SIZE);

    match file.read_buf(&mut chunk).await? {
        0 => Ok(None),
        _ => Ok(Some((chunk, file))),
    }
}

/// An upload may take hours. It has stalled only when no byte has moved for a while.
async fn send_unless_stalled(
    request: RequestBuilder,
    sent: &AtomicU64,
    size: u64,
) -> Result<Response, String> {
    let timeout = net::timeout();
    let mut pending = std::pin::pin!(request.send());
    let mut seen = 0;
    let mut last_move = Instant::now();

    loop {
        if let Ok(response) = tokio::time::timeout(timeout / 4, &mut pending).await {
            return response.map_err(|error| net::describe(&error));
        }

        let sent = sent.load(Relaxed);
        if sent > seen {
            seen = sent;
            last_move = Instant::now();
        } else if last_move.elapsed() > longest_silence(timeout, seen, size) {
            return Err("the upload stalled".to_string());
        }
    }
}

fn longest_silence(timeout: Duration, sent: u64, size: u64) -> Duration {
    if sent == size {
        timeout * (1 + (size / BYTES_STORED_PER_TIMEOUT) as u32)
    } else {
        timeout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_gets_more_time_after_the_last_byte_of_a_large_file() {
        let minute = Duration::from_secs(60);
        let size = 1 << 30;

        assert_eq!(longest_silence(minute, size - 1, size), minute);
        assert_eq!(longest_silence(minute, size, size), 5 * minute);
    }
}
