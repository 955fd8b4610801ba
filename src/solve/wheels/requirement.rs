//! Reads a `Requires-Dist` line for one target: whether it applies, and which wheels meet it.

use pep508_rs::{ExtraName, MarkerEnvironment, VersionOrUrl};
use url::Url;

use super::wheel::Wheel;
use crate::base::error::Result;
use crate::base::net::Address;
use crate::base::secret::Redacted;
use crate::model::requirement::Requirement;
use crate::model::tag::WheelName;
use crate::service::catalog::Offer;
use crate::solve::search::{Dependency, Relation};

pub enum Required {
    /// A range of versions, from wherever the name is found.
    Range(Requirement),
    /// `NAME @ URL`.
    Direct(DirectUrl),
}

pub struct DirectUrl {
    pub name: String,
    extras: Vec<String>,
    url: Url,
}

impl Required {
    /// `None` if an installer in this environment, asked for this extra, would not follow it.
    pub fn parse(
        text: &str,
        environment: &MarkerEnvironment,
        extra: Option<&str>,
    ) -> Result<Option<Self>> {
        // With a plain `Url`, no variable of ours is filled into an address of someone else's.
        let parsed: pep508_rs::Requirement<Url> =
            text.parse().map_err(|error: pep508_rs::Pep508Error<Url>| {
                problem!(
                    "`{}` is no requirement: {}",
                    Redacted::text(text),
                    error.message
                )
            })?;

        let extra: Option<ExtraName> = extra.and_then(|extra| extra.parse().ok());
        if !parsed.marker.evaluate(environment, extra.as_slice()) {
            return Ok(None);
        }

        let Some(VersionOrUrl::Url(url)) = parsed.version_or_url else {
            return Ok(Some(Self::Range(text.parse()?)));
        };
        Ok(Some(Self::Direct(DirectUrl {
            name: parsed.name.to_string(),
            extras: parsed.extras.iter().map(ToString::to_string).collect(),
            url,
        })))
    }
}

pub fn range_dependency(requirement: Requirement) -> Dependency<Wheel> {
    Dependency {
        name: requirement.name.clone(),
        extras: requirement.extras.clone(),
        text: requirement.to_string(),
        relation: Relation::Requires,
        allows_prerelease: requirement.names_prerelease(),
        allows_yanked: requirement.is_exact(),
        admits: Box::new(move |wheel| requirement.versions.contains(&wheel.version)),
    }
}

impl DirectUrl {
    /// The wheel at the address, for the package that requires it. Only a package of this machine
    /// may lead to this machine's files.
    pub fn offer(&self, required_by: Option<&Offer>) -> Result<Offer> {
        let is_reachable = match self.url.scheme() {
            "http" | "https" => true,
            "file" => required_by.is_some_and(Offer::is_local),
            _ => false,
        };

        let mut url = self.url.clone();
        url.set_fragment(None);
        let offer = Offer::of_link(url.into(), self.url.fragment().unwrap_or_default());

        let wheel_name = offer.file.parse::<WheelName>();
        if !is_reachable || !wheel_name.is_ok_and(|wheel| wheel.name == self.name) {
            bail!(
                "it needs {}, which is no wheel that we can fetch",
                self.text()
            );
        }
        Ok(offer)
    }

    /// Only the wheel at the address meets it, and no namesake from an index.
    pub fn dependency(&self, offer: &Offer) -> Dependency<Wheel> {
        let wanted = offer.address.identity();
        let is_wanted = move |offer: &Offer| offer.address.identity() == wanted;

        Dependency {
            name: self.name.clone(),
            extras: self.extras.clone(),
            text: self.text(),
            relation: Relation::Requires,
            allows_prerelease: true,
            allows_yanked: true,
            admits: Box::new(move |wheel| wheel.offer.as_ref().is_some_and(is_wanted)),
        }
    }

    /// Without any login.
    fn text(&self) -> String {
        format!("{} @ {}", self.name, Address::from(self.url.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::target::Target;
    use crate::model::version::Dotted;

    fn parse(text: &str, extra: Option<&str>) -> Option<Required> {
        let target = Target::builtin("jetpack5").unwrap();
        let environment = target.marker_environment(&Dotted::new(3, 8));
        Required::parse(text, &environment, extra).unwrap()
    }

    fn offer_of(text: &str) -> Result<Offer> {
        match parse(text, None) {
            Some(Required::Direct(direct)) => direct.offer(None),
            _ => panic!("{text} names an address"),
        }
    }

    #[test]
    fn a_line_counts_only_where_its_marker_holds() {
        let for_docs = "a @ git+ssh://127.0.0.1/a.git ; extra == 'docs'";

        assert!(parse(for_docs, None).is_none());
        assert!(parse(for_docs, Some("docs")).is_some());
        assert!(parse("a; python_full_version < '3.8.2'", None).is_none());
    }

    #[test]
    fn an_address_is_followed_only_to_a_wheel_of_that_name_on_a_server() {
        assert!(offer_of("a @ http://127.0.0.1/a-1-py3-none-any.whl").is_ok());
        assert!(offer_of("a @ http://127.0.0.1/b-1-py3-none-any.whl").is_err());
        assert!(offer_of("a @ http://127.0.0.1/a-1.tar.gz").is_err());
        assert!(offer_of("a @ file:///wheels/a-1-py3-none-any.whl").is_err());
    }
}
