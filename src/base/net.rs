//! HTTP, as blocking calls: one client that honours the system's certificates and the proxy variables.

use std::io::Write;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, RANGE};
use url::Url;

use crate::base::digest::{Hasher, Sha256};
use crate::base::error::{Kind, Problem, Result};
use crate::base::process;
use crate::base::report::Report;
use crate::base::retry::{RateLimit, RetryPolicy};
use crate::base::secret::{Redacted, Secret};

/// Downloads that run at once.
pub const AT_ONCE: usize = 4;

pub const ATTEMPTS: u32 = 6;
/// GitHub's primary rate limit resets within the hour.
pub const LONGEST_WAIT: Duration = Duration::from_secs(3700);
/// Pages and indexes are read into memory. The largest known, conda-forge's, is about a third of this.
const PAGE_LIMIT: u64 = 1 << 30;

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
        #[allow(
            deprecated,
            reason = "ring needs only a C compiler, so we cross-build for old Jetsons"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = reqwest::Client::builder()
            .user_agent(concat!("l4trelease/", env!("CARGO_PKG_VERSION")));
        builder
            .build()
            .map_err(|error| problem!("cannot set up HTTP: {}", describe(&error)))
    };
    CLIENT.get_or_init(make).clone()
}

/// How long a connection may stay silent.
pub fn patience() -> Duration {
    process::seconds_variable("L4TRELEASE_TIMEOUT").unwrap_or(Duration::from_secs(60))
}

pub fn back_off(attempt: u32) {
    RetryPolicy::from_environment().back_off(attempt);
}

/// Runs a step again for as long as its server is unreachable, as [`RetryPolicy`] says.
pub fn with_retries<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    RetryPolicy::from_environment().run(|_| step())
}

/// How long a rate limit asks us to wait. `None` if this reply is no rate limit.
pub fn rate_limit(status: u16, headers: &HeaderMap, body: &str, attempt: u32) -> Option<Duration> {
    let policy = RetryPolicy::from_environment();
    let attempt = policy.attempts().nth(attempt as usize)?;
    match policy.rate_limit(status, headers, body, attempt)? {
        RateLimit::Wait(wait) => Some(wait),
        RateLimit::GiveUp => Some(Duration::MAX),
    }
}

/// An error with all its causes.
pub fn describe(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let lines = causes.map(|cause| cause.to_string().lines().next().unwrap_or("").to_string());
    // A signed address is as good as a token.
    crate::base::secret::scrub(
        &regex!(r"\?[^\s)]*").replace_all(&crate::base::list::distinct(lines).join(": "), ""),
    )
}

/// Waits for one step of a transfer. The error says why it is worth another try.
pub async fn patiently<T, E: std::error::Error>(
    step: impl Future<Output = Result<T, E>>,
) -> Result<T, String> {
    match tokio::time::timeout(patience(), step).await {
        Ok(done) => done.map_err(|error| describe(&error)),
        Err(_) => Err(format!("no answer for {:?}", patience())),
    }
}

/// Something to fetch, from a server or from a `file:` address. It prints without its login and its query.
#[derive(Clone)]
pub struct Address {
    url: Url,
    accept: Option<&'static str>,
    token: Option<Secret>,
}

impl From<Url> for Address {
    fn from(url: Url) -> Self {
        Self {
            url,
            accept: None,
            token: None,
        }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Redacted::address(&self.url[..url::Position::AfterPath]).fmt(f)
    }
}

pub struct Page {
    /// Where redirects ended.
    pub address: Address,
    pub is_json: bool,
    pub body: Vec<u8>,
}

pub fn file_url(path: &Path) -> Result<Url> {
    Url::from_file_path(crate::base::disk::absolute(path))
        .map_err(|()| problem!("{} has no URL", path.display()))
}

/// A path below an address, whether or not that ends in `/`.
pub fn below(base: &Url, rest: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{rest}", base.path().trim_end_matches('/')));
    url
}

impl Address {
    /// An address, or else a path of this machine.
    pub fn parse(place: &Redacted) -> Result<Self> {
        if !place.expose().contains("://") {
            return Self::of_path(place.expose().as_ref());
        }
        let url = Url::parse(place.expose()).map_err(|error| {
            problem!("`{place}` is no address: {error}")
                .help("in a login, write / ? # and @ as %2F %3F %23 and %40")
        })?;
        Ok(url.into())
    }

    pub fn of_path(path: &Path) -> Result<Self> {
        Ok(file_url(path)?.into())
    }

    pub fn accepting(self, media_type: &'static str) -> Self {
        Self {
            accept: Some(media_type),
            ..self
        }
    }

    /// A token takes the place of the address's own login, since a request has one `Authorization`.
    pub fn with_token(mut self, token: Option<Secret>) -> Self {
        if token.is_some() {
            let _ = self.url.set_username("");
            let _ = self.url.set_password(None);
        }
        Self { token, ..self }
    }

    pub fn below(&self, rest: &str) -> Self {
        below(&self.url, rest).into()
    }

    /// The same address with more at the end of its path.
    pub fn with_ending(&self, ending: &str) -> Self {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{ending}", self.url.path()));
        url.into()
    }

    /// Where a link on this page leads, and its fragment. A server's page cannot lead to this machine's files.
    pub fn follow(&self, link: &str) -> Option<(Self, String)> {
        let mut url = self.url.join(link).ok()?;
        if url.scheme() == "file" && self.url.scheme() != "file" {
            return None;
        }
        let fragment = url.fragment().unwrap_or("").to_string();
        url.set_fragment(None);
        Some((self.with_login_on(url), fragment))
    }

    /// A login goes to its own server, and to no other.
    fn with_login_on(&self, mut url: Url) -> Self {
        if url.origin() == self.url.origin()
            && url.username().is_empty()
            && url.password().is_none()
        {
            let _ = url.set_username(self.url.username());
            let _ = url.set_password(self.url.password());
        }
        url.into()
    }

    pub fn file_name(&self) -> String {
        crate::base::text::url_file_name(&self.url)
    }

    /// Stands for the whole address in a cache key.
    pub fn identity(&self) -> Sha256 {
        Sha256::of(self.url.as_str())
    }

    pub fn local_path(&self) -> Option<std::path::PathBuf> {
        (self.url.scheme() == "file")
            .then(|| self.url.to_file_path().ok())
            .flatten()
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> Problem {
        problem!("cannot fetch {self}: {why}")
            .help("check the network and run again; downloads resume")
            .of_kind(Kind::Unreachable)
    }

    async fn next_chunk(
        &self,
        response: &mut reqwest::Response,
    ) -> Result<Option<impl AsRef<[u8]> + use<>>> {
        patiently(response.chunk())
            .await
            .map_err(|why| self.unreachable(why))
    }

    /// `None` for "not found".
    async fn send(&self, from: u64) -> Result<Option<reqwest::Response>> {
        let mut request = client()?
            .get(self.url.clone())
            .header(ACCEPT, self.accept.unwrap_or("*/*"));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        let response = patiently(request.send())
            .await
            .map_err(|why| self.unreachable(why))?;
        let status = response.status();
        match status.as_u16() {
            200..=299 | 416 => return Ok(Some(response)),
            404 | 410 => return Ok(None),
            408 | 500.. => return Err(self.unreachable(status)),
            _ => {}
        }

        let headers = response.headers().clone();
        let body = patiently(response.text()).await.unwrap_or_default();
        let policy = RetryPolicy::from_environment();
        let limit = policy.rate_limit(status.as_u16(), &headers, &body, policy.first_attempt());
        if let Some(RateLimit::Wait(wait)) = limit {
            tokio::time::sleep(wait).await;
            return Err(self.unreachable("the server's rate limit does not lift"));
        }
        let kind = if status == 403 {
            Kind::Forbidden
        } else {
            Kind::Refused
        };
        Err(problem!("cannot fetch {self}: {status}")
            .help("check the address, and its login")
            .of_kind(kind))
    }

    /// Reads a page into memory. `None` if it is not there.
    pub fn page(&self) -> Result<Option<Page>> {
        if let Some(path) = self.local_path() {
            return self.local_page(&path);
        }
        with_retries(|| {
            block_on(async {
                let Some(mut response) = self.send(0).await? else {
                    return Ok(None);
                };
                let kind = response
                    .headers()
                    .get(CONTENT_TYPE)
                    .and_then(|kind| kind.to_str().ok());
                let is_json = kind.is_some_and(|kind| kind.contains("json"));

                let limit = crate::base::memory::limit(PAGE_LIMIT, 4);
                let mut body = Vec::new();
                while let Some(chunk) = self.next_chunk(&mut response).await? {
                    body.extend_from_slice(chunk.as_ref());
                    if body.len() as u64 > limit {
                        bail!(
                            "{self} passes the limit of {} for an index",
                            crate::base::report::bytes(limit)
                        );
                    }
                }
                Ok(Some(Page {
                    address: self.with_login_on(response.url().clone()),
                    is_json,
                    body,
                }))
            })
        })
    }

    fn local_page(&self, path: &Path) -> Result<Option<Page>> {
        use std::io::ErrorKind::{NotADirectory, NotFound};

        match fs_err::read(if path.is_dir() {
            path.join("index.html")
        } else {
            path.into()
        }) {
            Ok(body) => Ok(Some(Page {
                address: self.url.clone().into(),
                is_json: false,
                body,
            })),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn required_page(&self) -> Result<Page> {
        self.page()?.ok_or_else(|| self.not_found())
    }

    fn not_found(&self) -> Problem {
        problem!("{self} is not there").help("check the address")
    }

    /// Hashes what the address serves, and keeps none of it. `None` if it is not there.
    pub fn sha256(&self) -> Result<Option<Sha256>> {
        with_retries(|| {
            block_on(async {
                let Some(mut response) = self.send(0).await? else {
                    return Ok(None);
                };
                let mut hasher = Hasher::default();
                while let Some(chunk) = self.next_chunk(&mut response).await? {
                    hasher.update(chunk.as_ref());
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
                let mut file = fs_err::OpenOptions::new()
                    .create(true)
                    .write(true)
                    .open(to)?;
                if response.status() != 206 {
                    done = 0;
                    file.set_len(0)?;
                }
                if response.status() == 416 {
                    return Err(self.unreachable("the server refused to resume"));
                }
                std::io::Seek::seek(&mut file, std::io::SeekFrom::Start(done))?;
                let total = done + response.content_length().unwrap_or(0);
                let progress =
                    progress.get_or_insert_with(|| report.task(&format!("fetching {name}"), total));
                let mut hasher = (done == 0).then(Hasher::default);
                while let Some(chunk) = self.next_chunk(&mut response).await? {
                    let chunk = chunk.as_ref();
                    file.write_all(chunk)?;
                    hasher.iter_mut().for_each(|hasher| hasher.update(chunk));
                    done += chunk.len() as u64;
                    progress(done);
                }
                Ok(hasher.map(Hasher::finish))
            })
        };
        // An attempt that got further than any before it is no failure, however poor the line.
        let mut furthest = size();
        let hash = with_retries(|| {
            loop {
                match once() {
                    Err(problem) if problem.kind == Kind::Unreachable && size() > furthest => {
                        furthest = size()
                    }
                    other => return other,
                }
            }
        })?;
        hash.map_or_else(|| Sha256::of_file(to), Ok)
    }
}
