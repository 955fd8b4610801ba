//! HTTP, as blocking calls: one client that honours the system's certificates and the proxy variables.

use std::io::Write;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, RANGE};
use url::Url;

use crate::digest::{Hasher, Sha256};
use crate::error::{Problem, Result};
use crate::process::variable;
use crate::report::Report;
use crate::timestamp::Timestamp;

pub const ATTEMPTS: u32 = 6;
/// GitHub's primary rate limit resets within the hour.
pub const LONGEST_WAIT: Duration = Duration::from_secs(3700);
/// Pages and indexes are read into memory. The largest known, conda-forge's, is about a third of this.
const PAGE_LIMIT: usize = 1 << 30;

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .expect("threads for the network")
    });
    RUNTIME.block_on(future)
}

/// reqwest drops `Authorization` when a redirect leaves the origin.
pub fn client() -> Result<reqwest::Client> {
    static CLIENT: OnceLock<Result<reqwest::Client>> = OnceLock::new();
    let make = || {
        #[allow(deprecated, reason = "ring needs only a C compiler, so we cross-build for old Jetsons")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = reqwest::Client::builder().user_agent(concat!("l4trelease/", env!("CARGO_PKG_VERSION")));
        builder.build().map_err(|error| problem!("cannot set up HTTP: {}", describe(&error)))
    };
    CLIENT.get_or_init(make).clone()
}

fn seconds(name: &str, default: f64) -> Duration {
    let set = variable(name).and_then(|value| Duration::try_from_secs_f64(value.parse().ok()?).ok());
    set.unwrap_or(Duration::from_secs_f64(default))
}

/// How long a connection may stay silent.
pub fn patience() -> Duration {
    seconds("L4TRELEASE_TIMEOUT", 60.0)
}

/// The pause after the first failed attempt. It doubles with each further one.
fn retry_delay() -> Duration {
    seconds("L4TRELEASE_RETRY_DELAY", 0.5)
}

pub fn back_off(attempt: u32) {
    std::thread::sleep(retry_delay() * (1 << attempt.min(6)));
}

/// How long a rate limit asks us to wait. `None` if this reply is no rate limit.
pub fn rate_limit(status: u16, headers: &HeaderMap, body: &str, attempt: u32) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    match (status, number("retry-after"), number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
        (403 | 429, Some(seconds), ..) => Some(Duration::from_secs(seconds)),
        (403 | 429, _, Some(0), Some(reset)) => {
            Some(Duration::from_secs(reset.saturating_sub(Timestamp::now().0)) + retry_delay())
        }
        (403, ..) if !body.to_lowercase().contains("rate limit") => None,
        // A minute at first, with the default delay.
        (403 | 429, ..) => Some(retry_delay() * (120 << attempt)),
        _ => None,
    }
}

/// An error with all its causes.
pub fn describe(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let lines = causes.map(|cause| cause.to_string().lines().next().unwrap_or("").to_string());
    // A signed address is as good as a token.
    regex!(r"\?[^\s)]*|(//)[^/@\s]*@").replace_all(&crate::error::distinct(lines).join(": "), "$1").into_owned()
}

/// Waits for one step of a transfer. The error says why it is worth another try.
pub async fn patiently<T, E: std::error::Error>(step: impl Future<Output = Result<T, E>>) -> Result<T, String> {
    match tokio::time::timeout(patience(), step).await {
        Ok(done) => done.map_err(|error| describe(&error)),
        Err(_) => Err(format!("no answer for {:?}", patience())),
    }
}

/// Something to fetch, from a server or from a `file:` address.
#[derive(Clone)]
pub struct Address {
    pub url: Url,
    pub accept: Option<&'static str>,
    pub token: Option<String>,
}

impl From<Url> for Address {
    fn from(url: Url) -> Self {
        Self { url, accept: None, token: None }
    }
}

pub struct Page {
    /// Where redirects ended.
    pub url: Url,
    pub is_json: bool,
    pub body: Vec<u8>,
}

enum Fault {
    Passing(String),
    Final(Problem),
}

impl<E: Into<Problem>> From<E> for Fault {
    fn from(error: E) -> Self {
        Fault::Final(error.into())
    }
}

pub fn file_url(path: &Path) -> Result<Url> {
    Url::from_file_path(crate::disk::absolute(path)).map_err(|()| problem!("{} has no URL", path.display()))
}

/// A path below an address, whether or not that ends in `/`.
pub fn below(base: &Url, rest: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{rest}", base.path().trim_end_matches('/')));
    url
}

/// An address without its password and query.
pub fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

impl Address {
    pub fn local_path(&self) -> Option<std::path::PathBuf> {
        (self.url.scheme() == "file").then(|| self.url.to_file_path().ok()).flatten()
    }

    fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
        let mut count = 0;
        loop {
            match attempt() {
                Ok(done) => return Ok(done),
                Err(Fault::Final(problem)) => return Err(problem),
                Err(Fault::Passing(why)) if count + 1 == ATTEMPTS => {
                    bail!("cannot fetch {}: {why}", shown(&self.url);
                        "check the network and run again; downloads resume")
                }
                Err(Fault::Passing(_)) => back_off(count),
            }
            count += 1;
        }
    }

    /// `None` for "not found".
    async fn send(&self, from: u64) -> Result<Option<reqwest::Response>, Fault> {
        let mut request = client()?.get(self.url.clone()).header(ACCEPT, self.accept.unwrap_or("*/*"));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        let response = patiently(request.send()).await.map_err(Fault::Passing)?;
        let (status, headers) = (response.status(), response.headers().clone());
        match status.as_u16() {
            200..=299 | 416 => Ok(Some(response)),
            404 | 410 => Ok(None),
            408 | 500.. => Err(Fault::Passing(status.to_string())),
            code => match rate_limit(code, &headers, &patiently(response.text()).await.unwrap_or_default(), 0) {
                Some(wait) if wait <= LONGEST_WAIT => {
                    tokio::time::sleep(wait).await;
                    Err(Fault::Passing("the server's rate limit does not lift".into()))
                }
                _ => Err(problem!("cannot fetch {}: {status}", shown(&self.url)).into()),
            },
        }
    }

    /// Reads a page into memory. `None` if it is not there.
    pub fn page(&self) -> Result<Option<Page>> {
        if let Some(path) = self.local_path() {
            let file = if path.is_dir() { path.join("index.html") } else { path };
            let body = file.is_file().then(|| fs_err::read(&file)).transpose()?;
            return Ok(body.map(|body| Page { url: self.url.clone(), is_json: false, body }));
        }
        self.retry(|| {
            block_on(async {
                let Some(mut response) = self.send(0).await? else { return Ok(None) };
                let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
                let is_json = kind.is_some_and(|kind| kind.contains("json"));
                let mut page = Page { url: response.url().clone(), is_json, body: Vec::new() };
                while let Some(chunk) = patiently(response.chunk()).await.map_err(Fault::Passing)? {
                    page.body.extend_from_slice(&chunk);
                    if page.body.len() > PAGE_LIMIT {
                        return Err(problem!("{} is too large for an index", shown(&self.url)).into());
                    }
                }
                Ok(Some(page))
            })
        })
    }

    pub fn required_page(&self) -> Result<Page> {
        self.page()?.ok_or_else(|| self.not_found())
    }

    fn not_found(&self) -> Problem {
        problem!("{} is not there", shown(&self.url)).help("check the address")
    }

    /// Hashes what the address serves, and keeps none of it. `None` if it is not there.
    pub fn sha256(&self) -> Result<Option<Sha256>> {
        self.retry(|| {
            block_on(async {
                let Some(mut response) = self.send(0).await? else { return Ok(None) };
                let mut hasher = Hasher::default();
                while let Some(chunk) = patiently(response.chunk()).await.map_err(Fault::Passing)? {
                    hasher.update(&chunk);
                }
                Ok(Some(hasher.finish()))
            })
        })
    }

    /// Downloads into a file, going on from where that file ends. Returns the hash of the whole.
    pub fn download(&self, to: &Path, name: &str, report: &dyn Report) -> Result<Sha256> {
        if let Some(path) = self.local_path() {
            fs_err::copy(path, to)?;
            return Sha256::of_file(to);
        }
        let mut progress = None;
        let size = || to.metadata().map_or(0, |found| found.len());
        let mut once = || {
            block_on(async {
                let mut done = size();
                let mut response = self.send(done).await?.ok_or_else(|| self.not_found())?;
                let mut file = fs_err::OpenOptions::new().create(true).write(true).open(to)?;
                if response.status() != 206 {
                    done = 0;
                    file.set_len(0)?;
                }
                if response.status() == 416 {
                    return Err(Fault::Passing("the server refused to resume".into()));
                }
                std::io::Seek::seek(&mut file, std::io::SeekFrom::Start(done))?;
                let total = done + response.content_length().unwrap_or(0);
                let progress = progress.get_or_insert_with(|| report.task(&format!("fetching {name}"), total));
                let mut hasher = (done == 0).then(Hasher::default);
                while let Some(chunk) = patiently(response.chunk()).await.map_err(Fault::Passing)? {
                    file.write_all(&chunk)?;
                    hasher.iter_mut().for_each(|hasher| hasher.update(&chunk));
                    done += chunk.len() as u64;
                    progress(done);
                }
                Ok(hasher.map(Hasher::finish))
            })
        };
        // An attempt that got further than any before it is no failure, however poor the line.
        let mut furthest = size();
        let hash = self.retry(|| {
            loop {
                match once() {
                    Err(Fault::Passing(_)) if size() > furthest => furthest = size(),
                    other => return other,
                }
            }
        })?;
        hash.map_or_else(|| Sha256::of_file(to), Ok)
    }
}
