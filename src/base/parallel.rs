//! Work across threads, with results in order and bounded memory.

use std::collections::VecDeque;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::base::error::Result;

/// Runs `work` on each job and hands the results to `take` in the jobs' order, on this thread.
///
/// Only a few jobs for each thread are in flight. Each thread keeps one `State`, such as a compressor.
pub fn in_order<Job: Send, Done: Send, State: Default>(
    threads: usize,
    jobs: impl Iterator<Item = Result<Job>>,
    work: impl Fn(&mut State, Job) -> Result<Done> + Sync,
    mut take: impl FnMut(Done) -> Result<()>,
) -> Result<()> {
    std::thread::scope(|scope| {
        let (queue, waiting) = unbounded::<(Job, Sender<Result<Done>>)>();
        let mut flight: VecDeque<Receiver<Result<Done>>> = VecDeque::new();
        let mut next = |done: Receiver<Result<Done>>| {
            take(done.recv().map_err(|_| problem!("a worker stopped"))??)
        };
        for (index, job) in jobs.enumerate() {
            if index < threads {
                let (waiting, work) = (waiting.clone(), &work);
                scope.spawn(move || {
                    let mut state = State::default();
                    // A closed reply means that the run has failed, and the rest is not wanted.
                    waiting
                        .iter()
                        .try_for_each(|(job, reply)| reply.send(work(&mut state, job)).ok())
                });
            }
            let (reply, done) = bounded(1);
            queue
                .send((job?, reply))
                .map_err(|_| problem!("a worker stopped"))?;
            flight.push_back(done);
            if flight.len() > 2 * threads + 2 {
                flight.pop_front().map(&mut next).transpose()?;
            }
        }
        flight.into_iter().try_for_each(next)
    })
}

/// Maps with a set number of threads, for work that waits on the network rather than on a processor.
pub fn map<Job: Send, Done: Send>(
    threads: usize,
    jobs: impl IntoIterator<Item = Job>,
    work: impl Fn(Job) -> Result<Done> + Sync,
) -> Result<Vec<Done>> {
    let mut all = Vec::new();
    let take = |done| {
        all.push(done);
        Ok(())
    };
    in_order(
        threads,
        jobs.into_iter().map(Ok),
        |(): &mut (), job| work(job),
        take,
    )?;
    Ok(all)
}
