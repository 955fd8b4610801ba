//! Reads the links of an HTML page: a simple index's (PEP 503), or any other.

use html_escape::decode_html_entities;
use tl::{HTMLTag, Node, ParserOptions};

use crate::base::error::Result;

#[derive(Default)]
pub struct HtmlPage {
    /// What the links are relative to, where that is not the page's own address.
    pub base: Option<String>,
    pub anchors: Vec<Anchor>,
    /// Each run of text between two tags.
    pub texts: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Anchor {
    pub href: String,
    pub requires_python: Option<String>,
    pub is_yanked: bool,
    /// The file's METADATA is served beside it (PEP 658).
    pub has_metadata: bool,
}

impl HtmlPage {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // Inside a tag, the parser knows no white space but spaces and line feeds.
        let html = String::from_utf8_lossy(bytes).replace(['\t', '\r'], " ");
        let document = tl::parse(&html, ParserOptions::default())
            .map_err(|error| problem!("it cannot be read as HTML: {error}"))?;

        let mut page = Self::default();
        for node in document.nodes() {
            match node {
                Node::Tag(tag) if is_named(tag, "a") => page.anchors.extend(Anchor::of(tag)),
                Node::Tag(tag) if is_named(tag, "base") && page.base.is_none() => {
                    page.base = attribute(tag, "href");
                }
                Node::Raw(text) => page.texts.push(decode(text).trim().into()),
                _ => {}
            }
        }
        Ok(page)
    }
}

impl Anchor {
    fn of(tag: &HTMLTag) -> Option<Self> {
        Some(Self {
            href: attribute(tag, "href")?,
            requires_python: attribute(tag, "data-requires-python"),
            is_yanked: attribute(tag, "data-yanked").is_some(),
            has_metadata: attribute(tag, "data-core-metadata").is_some(),
        })
    }
}

fn is_named(tag: &HTMLTag, name: &str) -> bool {
    tag.name().as_bytes().eq_ignore_ascii_case(name.as_bytes())
}

/// An attribute without a value is there, and empty.
fn attribute(tag: &HTMLTag, name: &'static str) -> Option<String> {
    let value = tag.attributes().get(name)?;
    Some(value.map(decode).unwrap_or_default())
}

fn decode(text: &tl::Bytes) -> String {
    decode_html_entities(&text.as_utf8_str()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(html: &str) -> HtmlPage {
        HtmlPage::parse(html.as_bytes()).unwrap()
    }

    #[test]
    fn attributes_come_in_any_order_case_and_quoting() {
        let page =
            parse("<A\tDATA-YANKED Data-Requires-Python='&gt;=3.8,<4'\r\nHREF=a&#43;b.whl\t>");

        let expected = Anchor {
            href: "a+b.whl".into(),
            requires_python: Some(">=3.8,<4".into()),
            is_yanked: true,
            has_metadata: false,
        };
        assert_eq!(page.anchors, [expected]);
    }

    #[test]
    fn the_first_base_with_an_address_counts() {
        let page = parse("<base target=_top><BASE HREF='/files/'/><base href='/other/'>");

        assert_eq!(page.base.unwrap(), "/files/");
    }

    #[test]
    fn a_link_in_a_comment_is_none() {
        let page = parse("<!-- <a href='old.whl'>old</a> --><a name=top></a><a href='new.whl'>");

        assert_eq!(page.anchors.len(), 1);
        assert_eq!(page.anchors[0].href, "new.whl");
    }
}
