//! A repository's addresses: its pages, its downloads and its API.

use url::Url;

use super::names::channel_tag;
use super::repository::Repository;
use crate::base::error::Result;
use crate::base::net::{self, Address};
use crate::base::process::variable;
use crate::base::secret::{Redacted, Secret};
use crate::base::text::url_segment;
use crate::model::variant::Variant;

const PUBLIC_SERVER: &str = "https://github.com";
const PUBLIC_API: &str = "https://api.github.com";

#[derive(Clone)]
pub struct Web {
    pub repository: Repository,
    /// Without a login, since links to it are printed and published.
    pub(super) server: Url,
    /// The same as it was given, for our own downloads.
    server_with_login: Url,
    pub(super) api: Url,
}

impl Web {
    pub fn from_env(repository: Repository) -> Result<Self> {
        let server = address_in("GITHUB_SERVER_URL")?;
        let api = address_in("GITHUB_API_URL")?;

        Self::new(repository, server, api)
    }

    /// Either address follows from the other.
    fn new(repository: Repository, server: Option<Url>, api: Option<Url>) -> Result<Self> {
        let server_with_login = match (server, &api) {
            (Some(server), _) => server,
            (None, Some(api)) => server_beside(api)?,
            (None, None) => Url::parse(PUBLIC_SERVER)?,
        };
        let api = match api {
            Some(api) => api,
            None => api_beside(&server_with_login)?,
        };
        let server = Url::parse(Redacted::address(server_with_login.as_str()).public())?;

        Ok(Self {
            repository,
            server,
            server_with_login,
            api,
        })
    }

    pub fn is_gitea(&self) -> bool {
        self.api.path().trim_end_matches('/').ends_with("/api/v1")
    }

    pub fn release_page(&self, tag: &str) -> Url {
        self.address("tag", tag)
    }

    /// A page with a link to each asset, which pip can read with `--find-links`.
    pub fn asset_list_page(&self, tag: &str) -> Url {
        self.address("expanded_assets", tag)
    }

    pub fn download(&self, tag: &str, name: &str) -> Url {
        net::below(&self.address("download", tag), &url_segment(name))
    }

    /// A client adds `/SUBDIR/FILE` to this, which gives the download of that subdir's release.
    pub fn conda_channel(&self, label: Option<&Variant>) -> String {
        let folder = self.address("download", &channel_tag(label, ""));
        folder.as_str().trim_end_matches('/').into()
    }

    /// `kind` is `tag`, `download` or `expanded_assets`.
    pub fn address(&self, kind: &str, tag: &str) -> Url {
        net::below(&self.server, &self.route(kind, tag))
    }

    fn route(&self, kind: &str, tag: &str) -> String {
        let tag = if self.is_gitea() {
            url_segment(tag)
        } else {
            url_path(tag)
        };

        format!("{}/releases/{kind}/{tag}", self.repository)
    }

    /// A download for our own use, with the server's login. The token goes along only if that
    /// server is the API's too.
    pub(super) fn own_download(&self, tag: &str, name: &str, token: Option<Secret>) -> Address {
        let address = Address::from(self.server_with_login.clone())
            .below(&self.route("download", tag))
            .below(&url_segment(name));

        if self.server_with_login.origin() == self.api.origin() {
            address.with_token(token)
        } else {
            address
        }
    }

    /// Uploads go to the API's own host, or to `uploads.` beside it, and never with less
    /// encryption.
    pub(super) fn is_own_upload_address(&self, upload: &Url) -> bool {
        let is_api_host = upload.host() == self.api.host();
        let is_beside_api = host_without(upload, "uploads.") == host_without(&self.api, "api.");
        let is_this_machine = is_loopback(upload) && is_loopback(&self.api);

        upload.scheme() == self.api.scheme() && (is_api_host || is_beside_api || is_this_machine)
    }
}

/// Escapes a tag for an address, and keeps its slashes.
pub(super) fn url_path(tag: &str) -> String {
    url_segment(tag).replace("%2F", "/")
}

fn address_in(name: &str) -> Result<Option<Url>> {
    let Some(value) = variable(name) else {
        return Ok(None);
    };

    match Url::parse(&value) {
        Ok(url) if url.has_host() => Ok(Some(url)),
        _ => Err(problem!("{name} is no address").usage()),
    }
}

/// An API is either below its server, at `/api/vN`, or beside it, at `api.`.
fn server_beside(api: &Url) -> Result<Url> {
    let without_path = regex!(r"/api/v\d/?$").replace(api.as_str(), "");
    Ok(Url::parse(&without_path.replace("://api.", "://"))?)
}

fn api_beside(server: &Url) -> Result<Url> {
    if *server == Url::parse(PUBLIC_SERVER)? {
        Ok(Url::parse(PUBLIC_API)?)
    } else {
        Ok(net::below(server, "api/v3"))
    }
}

fn host_without<'a>(url: &'a Url, prefix: &str) -> Option<&'a str> {
    let host = url.host_str()?;
    Some(host.strip_prefix(prefix).unwrap_or(host))
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

#[cfg(test)]
impl Web {
    /// `acme/foo` on the server of this API.
    pub fn sample(api: &str) -> Self {
        let repository = "acme/foo".parse().unwrap();
        Self::new(repository, None, Some(api.parse().unwrap())).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_follows_from_its_api() {
        for api in ["https://api.hub.example", "https://hub.example/api/v3"] {
            assert_eq!(Web::sample(api).server.as_str(), "https://hub.example/");
        }
    }

    #[test]
    fn an_enterprise_server_has_its_api_below_it_and_no_login_in_its_links() {
        let server = "https://me:unit-password@hub.example".parse().unwrap();

        let web = Web::new("acme/foo".parse().unwrap(), Some(server), None).unwrap();

        assert_eq!(web.api.path(), "/api/v3");
        assert_eq!(
            web.release_page("v1").as_str(),
            "https://hub.example/acme/foo/releases/tag/v1"
        );
    }

    #[test]
    fn only_gitea_escapes_the_slash_of_a_tag() {
        let page = |api| Web::sample(api).release_page("foo/v1");

        assert!(
            page("https://hub.example/api/v3")
                .path()
                .ends_with("foo/v1")
        );
        assert!(page("https://hub.example/api/v1").path().ends_with("%2Fv1"));
    }

    #[test]
    fn the_token_goes_only_to_the_servers_own_upload_host() {
        let is_own =
            |api, upload: &str| Web::sample(api).is_own_upload_address(&upload.parse().unwrap());
        let beside = "https://api.hub.example";
        let below = "https://git.example/api/v3";

        assert!(is_own(beside, "https://uploads.hub.example/x"));
        assert!(is_own(below, "https://git.example/api/uploads/x"));
        assert!(is_own(below, "https://uploads.git.example/x"));

        assert!(!is_own(beside, "http://uploads.hub.example/x"));
        assert!(!is_own(beside, "https://uploads.hub.example.invalid/x"));
        assert!(!is_own(beside, "https://other.hub.example/x"));
    }
}
