//! Follows a running child: copies its output to a log, or notices that it has stalled.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::process::{Child, Output};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use crate::base::cleanup::{Activity, Listed};
use crate::base::error::Result;
use crate::base::secret;

/// Output with no line ends is cut into pieces of this size.
const LONGEST_LINE: u64 = 1 << 20;
/// How long the last of a child's output may take to arrive.
const DRAIN: Duration = Duration::from_secs(2);

/// Runs a step on a thread that nobody has to join, since a stray process can hold a pipe open for ever.
fn detached<T: Send + 'static>(step: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || sender.send(step()));
    receiver
}

/// A child's output on its way to a log, without its secrets.
pub struct LogCopy(Receiver<io::Result<()>>);

impl LogCopy {
    pub fn start(printed: PipeReader, mut log: fs_err::File) -> Self {
        Self(detached(move || {
            let mut printed = BufReader::new(printed);
            let mut line = Vec::new();
            while printed
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)?
                > 0
            {
                log.write_all(secret::scrub(&String::from_utf8_lossy(&line)).as_bytes())?;
                line.clear();
            }
            Ok(())
        }))
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.0.recv_timeout(DRAIN).unwrap_or(Ok(()))?)
    }
}

/// Waits for a child. `None` if its family moved no byte and did no work for `patience`.
pub fn unless_stalled(child: Child, listed: &Listed, patience: Duration) -> Result<Option<Output>> {
    let ended = detached(move || child.wait_with_output());
    let interval = (patience / 4).max(Duration::from_millis(50));
    let mut before = Activity::default();
    let mut last_sign = Instant::now();

    loop {
        match ended.recv_timeout(interval) {
            Ok(output) => return Ok(Some(output?)),
            Err(RecvTimeoutError::Disconnected) => bail!("a worker stopped"),
            Err(RecvTimeoutError::Timeout) => {}
        }

        let now = listed.family.activity();
        if now.is_none_or(|now| has_worked(before, now, interval)) {
            last_sign = Instant::now();
        } else if last_sign.elapsed() >= patience {
            return Ok(None);
        }
        before = now.unwrap_or_default();
    }
}

/// A program that only polls a silent socket takes a little processor time too.
fn has_worked(before: Activity, now: Activity, interval: Duration) -> bool {
    let busy = Duration::from_millis(10 * now.ticks.abs_diff(before.ticks).saturating_sub(1));
    now.bytes != before.bytes || busy > interval / 50
}
