//! The releases API of GitHub, GitHub Enterprise and Gitea. Our reply types are lenient, since Gitea omits fields.

mod transport;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use self::transport::Transport;
use crate::base::digest::Sha256;
use crate::base::error::{Problem, Result};
use crate::base::net::{self, Address};
use crate::base::process::variable;
use crate::base::report::{Progress, Report};
use crate::base::secret::{Redacted, Secret};
use crate::base::text::url_segment;
use crate::base::timestamp::Timestamp;

pub use transport::{Failure, Outcome};

pub const MOST_ASSETS: usize = 1000;
pub const ASSET_LIMIT: u64 = 2 << 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Repository(String);

impl FromStr for Repository {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        match regex!(r"^[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9_.-]*[A-Za-z0-9_-]$").is_match(text) {
            true => Ok(Self(text.into())),
            false => Err(problem!("`{text}` names no repository")
                .help("write OWNER/REPO, without a host")
                .usage()),
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Release {
    pub id: u64,
    pub tag_name: String,
    #[serde(default)]
    pub draft: bool,
    pub body: Option<String>,
    pub upload_url: Option<String>,
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
    #[serde(default)]
    pub assets: Vec<Asset>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    pub size: u64,
    state: Option<String>,
    digest: Option<String>,
    pub created_at: Option<String>,
}

impl Asset {
    /// A failed upload can leave an asset in another state, which holds the name and nothing else.
    pub fn is_whole(&self) -> bool {
        self.state
            .as_deref()
            .is_none_or(|state| state == "uploaded")
    }

    pub fn sha256(&self) -> Option<Sha256> {
        self.digest.as_ref()?.parse().ok()
    }
}

/// Whether something was last touched so long ago that no job can still be at work on it.
pub fn is_long_dead<'a>(times: impl IntoIterator<Item = &'a Option<String>>) -> bool {
    let newest = times
        .into_iter()
        .filter_map(|time| Timestamp::from_rfc3339(time.as_ref()?))
        .max();
    newest.is_some_and(|time| time.0 + 24 * 3600 < Timestamp::now().0)
}

/// Whether GitHub keeps an asset's name as it is.
pub fn keeps_name(name: &str) -> bool {
    regex!(r"^[A-Za-z0-9_+@-]+(\.[A-Za-z0-9_+@-]+)*$").is_match(name) && name.len() <= 230
}

/// The tag of a label's own release.
pub fn labelled_tag(label: Option<&str>, tag: &str) -> String {
    label.map_or(tag.into(), |label| format!("{label}-{tag}"))
}

/// The tag of the rolling release that holds one subdir of a conda channel.
pub fn channel_tag(label: Option<&str>, subdir: &str) -> String {
    labelled_tag(label, &format!("conda/{subdir}"))
}

pub fn token() -> Option<Secret> {
    variable("GITHUB_TOKEN")
        .or_else(|| variable("GH_TOKEN"))
        .map(|token| Secret::new(token.trim()))
}

/// A repository's public addresses.
#[derive(Clone)]
pub struct Web {
    pub repository: Repository,
    /// Without a login, since links to it are printed and published.
    server: Url,
    /// The same as it was given, for our own downloads.
    given_server: Url,
    api: Url,
}

impl Web {
    pub fn from_env(repository: Repository) -> Result<Self> {
        let address = |name: &str| {
            let parse = |value: String| {
                Url::parse(&value)
                    .ok()
                    .filter(Url::has_host)
                    .ok_or_else(|| problem!("{name} is no address").usage())
            };
            variable(name).map(parse).transpose()
        };
        let public = Url::parse("https://github.com")?;
        let (server, api) = match (address("GITHUB_SERVER_URL")?, address("GITHUB_API_URL")?) {
            (Some(server), Some(api)) => (server, api),
            (Some(server), None) if server != public => {
                (server.clone(), net::below(&server, "api/v3"))
            }
            (None, Some(api)) => {
                let server = regex!(r"/api/v\d/?$")
                    .replace(api.as_str(), "")
                    .replace("://api.", "://");
                (Url::parse(&server)?, api)
            }
            _ => (public, Url::parse("https://api.github.com")?),
        };
        let given_server = server;
        let server = Url::parse(Redacted::address(given_server.as_str()).public())?;
        Ok(Self {
            repository,
            server,
            given_server,
            api,
        })
    }

    pub fn is_gitea(&self) -> bool {
        self.api.path().trim_end_matches('/').ends_with("/api/v1")
    }

    /// `kind` is `tag`, `download` or `expanded_assets`.
    pub fn address(&self, kind: &str, tag: &str) -> Url {
        net::below(&self.server, &self.route(kind, tag))
    }

    fn route(&self, kind: &str, tag: &str) -> String {
        let tag = if self.is_gitea() {
            url_segment(tag)
        } else {
            url_segment(tag).replace("%2F", "/")
        };
        format!("{}/releases/{kind}/{tag}", self.repository)
    }

    pub fn download(&self, tag: &str, name: &str) -> Url {
        net::below(&self.address("download", tag), &url_segment(name))
    }
}

#[derive(Deserialize)]
pub struct Access {
    #[serde(default)]
    pub private: bool,
    #[serde(default)]
    pub archived: bool,
    #[serde(default)]
    pub permissions: Value,
}

pub struct GitHub<'a> {
    pub web: Web,
    transport: Transport<'a>,
}

impl<'a> GitHub<'a> {
    pub fn new(repository: Repository, report: &'a dyn Report) -> Result<Self> {
        let web = Web::from_env(repository)?;
        Ok(Self {
            transport: Transport::new(web.api.clone(), token(), report)?,
            web,
        })
    }

    fn url(&self, rest: &str) -> Url {
        net::below(
            &self.web.api,
            format!("repos/{}/{rest}", self.web.repository).trim_end_matches('/'),
        )
    }

    pub fn access(&self) -> Result<Access> {
        self.transport.get(self.url(""))?.ok_or_else(|| {
            problem!(
                "the repository {} is not on {}",
                self.web.repository,
                Address::from(self.web.server.clone())
            )
            .help("check its name; a private one needs a token that can see it")
        })
    }

    /// Asks for generated notes, which saves nothing but takes the right to write.
    pub fn is_denied_writing(&self, tag: &str) -> bool {
        let reply = self.transport.send(
            Method::POST,
            self.url("releases/generate-notes"),
            Some(&json!({ "tag_name": tag })),
        );
        matches!(reply, Err(Failure::Denied(_)))
    }

    pub fn commit_of_tag(&self, tag: &str) -> Result<Option<String>> {
        let text = |value: &Value| value.as_str().map(String::from);
        if self.web.is_gitea() {
            let found: Option<Value> = self
                .transport
                .get(self.url(&format!("tags/{}", url_segment(tag))))?;
            return Ok(found.and_then(|found| text(&found["commit"]["sha"])));
        }
        let mut route = format!("git/ref/tags/{}", url_segment(tag).replace("%2F", "/"));
        // An annotated tag points at a tag object, which may point at another.
        for _ in 0..4 {
            let Some(found) = self.transport.get::<Value>(self.url(&route))? else {
                break;
            };
            match text(&found["object"]["sha"]) {
                Some(sha) if found["object"]["type"] == "tag" => {
                    route = format!("git/tags/{}", url_segment(&sha))
                }
                sha => return Ok(sha),
            }
        }
        Ok(None)
    }

    /// The published release of a tag. Gitea finds drafts this way too; GitHub does not.
    pub fn published(&self, tag: &str) -> Result<Option<Release>> {
        let found: Option<Release> = self
            .transport
            .get(self.url(&format!("releases/tags/{}", url_segment(tag))))?;
        Ok(found.filter(|release| !release.draft))
    }

    pub fn releases(&self) -> Result<Vec<Release>> {
        self.transport
            .list(self.url("releases"), self.web.is_gitea())
    }

    /// The newest releases, among which the server lists its drafts.
    pub fn recent_releases(&self) -> Result<Vec<Release>> {
        Ok(self
            .transport
            .get(self.url("releases"))?
            .unwrap_or_default())
    }

    pub fn assets(&self, release: &Release) -> Result<Vec<Asset>> {
        self.transport.list(
            self.url(&format!("releases/{}/assets", release.id)),
            self.web.is_gitea(),
        )
    }

    /// Tries once: a create that is repeated blindly can make two.
    pub fn create(&self, fields: &Value) -> Outcome<Release> {
        self.transport
            .send(Method::POST, self.url("releases"), Some(fields))?
            .json()
    }

    pub fn update(&self, release: &Release, fields: &Value) -> Outcome<()> {
        self.transport
            .repeat(
                Method::PATCH,
                self.url(&format!("releases/{}", release.id)),
                Some(fields),
            )
            .map(drop)
    }

    fn delete(&self, url: Url) -> Result<()> {
        match self.transport.repeat(Method::DELETE, url, None) {
            Ok(_) | Err(Failure::Gone(_)) => Ok(()),
            Err(failure) => Err(failure.into()),
        }
    }

    pub fn delete_release(&self, release: &Release) -> Result<()> {
        self.delete(self.url(&format!("releases/{}", release.id)))
    }

    fn asset_url(&self, release: &Release, asset: &Asset) -> Url {
        let release = if self.web.is_gitea() {
            format!("{}/", release.id)
        } else {
            String::new()
        };
        self.url(&format!("releases/{release}assets/{}", asset.id))
    }

    pub fn delete_asset(&self, release: &Release, asset: &Asset) -> Result<()> {
        self.delete(self.asset_url(release, asset))
    }

    pub fn rename(&self, release: &Release, asset: &Asset, name: &str) -> Outcome<()> {
        self.transport
            .repeat(
                Method::PATCH,
                self.asset_url(release, asset),
                Some(&json!({ "name": name })),
            )
            .map(drop)
    }

    /// Streams a file, and tries once.
    pub fn upload(
        &self,
        release: &Release,
        name: &str,
        file: &Path,
        progress: Progress,
    ) -> Outcome<Asset> {
        let template = release.upload_url.as_deref().unwrap_or("");
        let mut url = Url::parse(template.split('{').next().unwrap_or(""))
            .map_err(|_| problem!("the server gave no upload address"))?;
        if !is_same_server(&self.web, &url) {
            let refused = problem!(
                "the server wants uploads at {}, which is not one of its own addresses",
                Address::from(url)
            );
            return Err(refused
                .help("the token was not sent; check GITHUB_API_URL and GITHUB_SERVER_URL")
                .into());
        }
        url.set_query(Some(&format!("name={}", url_segment(name))));
        self.transport.upload(url, file, progress)?.json()
    }

    /// Where to get an asset. With a token, drafts and private repositories are in reach too.
    pub fn address(&self, release: &Release, asset: &Asset) -> Address {
        let token = token();
        if token.is_some() && !self.web.is_gitea() {
            let address = Address::from(self.asset_url(release, asset));
            return address
                .accepting("application/octet-stream")
                .with_token(token);
        }

        let server = &self.web.given_server;
        let folder =
            Address::from(server.clone()).below(&self.web.route("download", &release.tag_name));
        let is_api_host = server.origin() == self.web.api.origin();
        folder
            .below(&url_segment(&asset.name))
            .with_token(if is_api_host { token } else { None })
    }
}

/// Uploads go to the API's own host, or to `uploads.` beside it, and never with less encryption.
fn is_same_server(web: &Web, upload: &Url) -> bool {
    let bare = |url: &Url, prefix: &str| {
        url.host_str()
            .map(|host| host.strip_prefix(prefix).unwrap_or(host).to_string())
    };
    let is_loopback =
        |url: &Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    upload.scheme() == web.api.scheme()
        && (bare(upload, "uploads.") == bare(&web.api, "api.")
            || upload.host() == web.api.host()
            || (is_loopback(upload) && is_loopback(&web.api)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_goes_only_to_the_servers_own_upload_host() {
        let allowed = |api: &str, upload: &str| {
            let api = Url::parse(api).unwrap();
            is_same_server(
                &Web {
                    repository: "a/b".parse().unwrap(),
                    server: api.clone(),
                    given_server: api.clone(),
                    api,
                },
                &upload.parse().unwrap(),
            )
        };
        assert!(allowed(
            "https://api.hub.example",
            "https://uploads.hub.example/x"
        ));
        assert!(allowed(
            "https://git.example/api/v3",
            "https://git.example/api/uploads/x"
        ));
        assert!(allowed(
            "https://git.example/api/v3",
            "https://uploads.git.example/x"
        ));
        assert!(!allowed(
            "https://api.hub.example",
            "http://uploads.hub.example/x"
        ));
        assert!(!allowed(
            "https://api.hub.example",
            "https://uploads.hub.example.invalid/x"
        ));
        assert!(!allowed(
            "https://api.hub.example",
            "https://other.hub.example/x"
        ));
    }
}
