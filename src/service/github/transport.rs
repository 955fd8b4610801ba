//! Requests to the API: octocrab over our one HTTP client, with what each failure means and when to wait.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use futures_util::TryStreamExt;
use http::{HeaderMap, Method, header};
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use url::Url;

use crate::base::error::{Problem, Result};
use crate::base::net::{self, ATTEMPTS, patiently};
use crate::base::report::{Progress, Report};
use crate::base::secret::Secret;

pub type Outcome<T> = Result<T, Failure>;

pub enum Failure {
    /// A 5xx, or a connection that dropped or stalled. The request may or may not have taken effect.
    Unsure(Problem),
    /// The name or the tag is taken.
    Taken(Problem),
    Gone(Problem),
    Denied(Problem),
    Final(Problem),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Failure::Final(problem)
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let (Failure::Unsure(problem)
        | Failure::Taken(problem)
        | Failure::Gone(problem)
        | Failure::Denied(problem)
        | Failure::Final(problem)) = failure;
        problem
    }
}

pub struct Reply {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Outcome<T> {
        serde_json::from_str(&self.body).map_err(|error| {
            Failure::Unsure(
                problem!("the server's reply is not what its API promises: {error}")
                    .help("check GITHUB_API_URL"),
            )
        })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn failure(&self, request: &str) -> Failure {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let errors = body["errors"].as_array().into_iter().flatten();
        let said = errors.map(|error| {
            crate::base::list::list(
                ["field", "code", "message"]
                    .iter()
                    .filter_map(|key| error[key].as_str()),
            )
        });
        let problem = problem!(
            "{request}: the server answered {} {}",
            self.status,
            body["message"].as_str().unwrap_or("")
        )
        .details(said);
        let mentions = |word| self.body.to_lowercase().contains(word);
        match self.status {
            401 => Failure::Denied(problem.help("the token is wrong or has expired; set GITHUB_TOKEN to a valid one")),
            403 => Failure::Denied(problem.help("the token needs the permission `contents: write` on this repository")),
            404 => Failure::Gone(problem),
            408 | 500.. => Failure::Unsure(problem.help("run the same command again; it resumes")),
            422 if mentions("immutable") => Failure::Final(problem.help(
                "this repository freezes published releases: use a new version, without `rolling`, and set `channel = false`",
            )),
            422 if mentions("file_count") => Failure::Final(problem.help("the release is full; make room with `l4trelease prune --keep N`")),
            422 if mentions("\"size\"") => Failure::Final(problem.help("an asset must not be empty, and must be under 2 GiB; split the package with `from`")),
            422 if mentions("target_commitish") => Failure::Final(problem.help("push the commit that was built")),
            409 => Failure::Taken(problem),
            422 if mentions("already_exists") => Failure::Taken(problem),
            _ => Failure::Final(problem),
        }
    }
}

pub struct Transport<'a> {
    octocrab: Octocrab,
    api: Url,
    token: Option<Secret>,
    report: &'a dyn Report,
}

impl<'a> Transport<'a> {
    pub fn new(api: Url, token: Option<Secret>, report: &'a dyn Report) -> Result<Self> {
        if token
            .as_ref()
            .is_some_and(|token| !token.expose().bytes().all(|byte| byte.is_ascii_graphic()))
        {
            bail!("the token holds a space or a character that no token has"; "set GITHUB_TOKEN to the token alone");
        }
        let client = net::client()?;
        let build = async {
            Octocrab::builder()
                .base_uri(api.origin().ascii_serialization())?
                .build_with_reqwest(client)
        };
        let octocrab = net::block_on(build)
            .map_err(|error| problem!("cannot set up the API client: {}", net::describe(&error)))?;
        Ok(Self {
            octocrab,
            api,
            token,
            report,
        })
    }

    /// Sends until no rate limit is in the way. A request that a limit refused has had no effect.
    fn attempt(&self, request: &str, send: impl Fn() -> Result<Reply, String>) -> Outcome<Reply> {
        let mut attempt = 0;
        loop {
            let unsure = |why| {
                Failure::Unsure(
                    problem!("{request}: {why}")
                        .help("check the network, and run the same command again; it resumes"),
                )
            };
            let reply = send().map_err(unsure)?;
            match net::rate_limit(reply.status, &reply.headers, &reply.body, attempt) {
                None if reply.status < 300 => return Ok(reply),
                None => return Err(reply.failure(request)),
                Some(wait) if wait > net::LONGEST_WAIT || attempt + 1 == ATTEMPTS => {
                    return Err(problem!("{request}: the server's rate limit does not lift")
                        .help("run the same command later; it resumes")
                        .into());
                }
                Some(wait) => {
                    self.report.step(&format!(
                        "the server limits requests; waiting {} s",
                        wait.as_secs()
                    ));
                    std::thread::sleep(wait);
                }
            }
            attempt += 1;
        }
    }

    pub fn send(&self, method: Method, url: Url, body: Option<&Value>) -> Outcome<Reply> {
        let exchange = || async {
            let mut request = http::Request::builder()
                .method(&method)
                .uri(url.as_str())
                .header(header::ACCEPT, "application/vnd.github+json");
            if let Some(token) = &self.token {
                request =
                    request.header(header::AUTHORIZATION, format!("Bearer {}", token.expose()));
            }
            let response = self
                .octocrab
                .execute(self.octocrab.build_request(request, body)?)
                .await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok::<_, octocrab::Error>(Reply {
                status,
                headers,
                body: self.octocrab.body_to_string(response).await?,
            })
        };
        self.attempt(&format!("{method} {}", url.path()), || {
            net::block_on(patiently(exchange()))
        })
    }

    /// Sends a request that is safe to send again.
    pub fn repeat(&self, method: Method, url: Url, body: Option<&Value>) -> Outcome<Reply> {
        for attempt in 0..ATTEMPTS - 1 {
            match self.send(method.clone(), url.clone(), body) {
                Err(Failure::Unsure(_)) => net::back_off(attempt),
                settled => return settled,
            }
        }
        self.send(method, url, body)
    }

    pub fn get<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        match self.repeat(Method::GET, url, None) {
            Err(Failure::Gone(_)) => Ok(None),
            reply => Ok(Some(reply?.json()?)),
        }
    }

    pub fn list<T: DeserializeOwned>(&self, mut url: Url, is_gitea: bool) -> Result<Vec<T>> {
        url.set_query(Some(if is_gitea { "limit=50" } else { "per_page=100" }));
        let mut all = Vec::new();
        for _ in 0..1000 {
            let reply = self.repeat(Method::GET, url.clone(), None)?;
            all.extend(reply.json::<Vec<T>>()?);
            let Some(next) = reply
                .header("link")
                .and_then(|link| regex!(r#"<([^>]+)>; *rel="next""#).captures(link))
            else {
                return Ok(all);
            };
            // Only the path and query are taken, so that a link cannot lead the token elsewhere.
            let next = self.api.join(&next[1])?;
            url.set_path(next.path());
            url.set_query(next.query());
        }
        bail!("the list at {} does not end", url.path())
    }

    /// octocrab would hold the whole file in memory, so uploads go through reqwest itself.
    pub fn upload(&self, url: Url, file: &Path, progress: Progress) -> Outcome<Reply> {
        let (client, size) = (
            net::client()?,
            fs_err::metadata(file).map_err(Problem::from)?.len(),
        );
        let exchange = || async {
            let file = tokio::fs::File::open(file)
                .await
                .map_err(|error| error.to_string())?;
            let chunks = futures_util::stream::try_unfold(file, |mut file| async {
                let mut chunk = Vec::with_capacity(256 << 10);
                let count = file.read_buf(&mut chunk).await?;
                Ok::<_, std::io::Error>((count > 0).then_some((chunk, file)))
            });
            let (sent, progress) = (Arc::new(AtomicU64::new(0)), progress.clone());
            let counter = sent.clone();
            let chunks = chunks.inspect_ok(move |chunk| {
                progress(counter.fetch_add(chunk.len() as u64, Relaxed) + chunk.len() as u64)
            });
            let request = client
                .post(url.clone())
                .bearer_auth(self.token.as_ref().map_or("", Secret::expose));
            let request = request
                .header(header::CONTENT_TYPE, "application/octet-stream")
                .header(header::CONTENT_LENGTH, size);
            let mut pending =
                std::pin::pin!(request.body(reqwest::Body::wrap_stream(chunks)).send());
            // An upload may take hours. It has stalled only when no byte has moved for a while.
            let (mut seen, mut since) = (0, Instant::now());
            let response = loop {
                match tokio::time::timeout(net::patience() / 4, &mut pending).await {
                    Ok(response) => break response.map_err(|error| net::describe(&error))?,
                    Err(_) if sent.load(Relaxed) > seen => {
                        (seen, since) = (sent.load(Relaxed), Instant::now())
                    }
                    // After the last byte, the server needs time to store a large file.
                    Err(_)
                        if since.elapsed()
                            > net::patience()
                                * if seen == size {
                                    1 + (size >> 28) as u32
                                } else {
                                    1
                                } =>
                    {
                        return Err("the upload stalled".to_string());
                    }
                    Err(_) => {}
                }
            };
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Reply {
                status,
                headers,
                body: patiently(response.text()).await?,
            })
        };
        self.attempt(
            &format!("uploading {}", crate::base::disk::file_name(file)),
            || net::block_on(exchange()),
        )
    }
}
