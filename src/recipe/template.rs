//! Fills in a recipe's `{{ templates }}`.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use serde_json::{Value, json};

use super::Node;
use crate::base::error::{Problem, Result};
use crate::base::list::suggest;
use crate::base::process;
use crate::base::secret::variables::{self, RESERVED};
use crate::model::target::Target;

const NAMES: [&str; 7] = [
    "version", "target", "python", "env", "date", "hour", "commit",
];

/// Gives the value of a name, if it has one here. It is asked only for names that a template uses.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Result<Option<Value>>;

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

pub fn render(text: &str, lookup: Lookup) -> Result<String> {
    if !is_template(text) {
        return Ok(text.into());
    }
    let engine = crate::base::text::engine("{{", "}}");
    let wrong = |error: minijinja::Error| {
        problem!(
            "cannot fill in this template: {}",
            error
                .detail()
                .map_or(error.kind().to_string(), String::from)
        )
        .usage()
    };
    let template = engine
        .template_from_str(text)
        .map_err(|error| wrong(error).help("write a literal {{ as {{ '{{' }}"))?;
    let mut env = process::environment();
    env.retain(|name, _| !RESERVED.contains(&name.as_str()));
    let mut values = BTreeMap::from([("env".to_string(), json!(env))]);
    let mut used: Vec<String> = template.undeclared_variables(true).into_iter().collect();
    used.sort();
    for name in used
        .iter()
        .filter_map(|name| name.split('.').next())
        .filter(|&name| name != "env")
    {
        values.extend(lookup(name)?.map(|value| (name.into(), value)));
    }
    let rendered = template.render(Serde(&values)).map_err(|error| {
        let values = json!(values);
        let Some(name) = used.iter().find(|name| {
            values
                .pointer(&format!("/{}", name.replace('.', "/")))
                .is_none()
        }) else {
            return wrong(error);
        };
        let help = match name.split_once('.') {
            Some(("env", secret)) if RESERVED.contains(&secret) => {
                "a token never reaches a recipe".into()
            }
            Some(("env", variable)) => {
                format!("set {variable}, or write {{{{ {name} | default('...') }}}}")
            }
            Some((table, key)) if values[table].is_object() => suggest(
                key,
                values[table]
                    .as_object()
                    .into_iter()
                    .flat_map(|keys| keys.keys().map(String::as_str)),
            ),
            _ if NAMES.contains(&name.split('.').next().unwrap_or("")) => {
                "it is not known at this key".into()
            }
            _ => suggest(name, NAMES),
        };
        problem!("the template uses `{name}`, which has no value")
            .help(help)
            .usage()
    })?;

    // A template that takes `env` as a whole, as in `env["NAME"]`, may have read any variable.
    let reads_any = used.iter().any(|name| name == "env");
    let is_read = |variable: &&str| reads_any || used.contains(&format!("env.{variable}"));
    Ok(variables::withhold(
        &rendered,
        env.keys().map(String::as_str).filter(is_read),
    ))
}

/// Refuses a token in any key of a filled-in table but those that hand it to a server or a script.
pub fn check_tokens(table: &Node, allowed: &[&str]) -> Result<()> {
    let published = table
        .entries()
        .iter()
        .filter(|(key, _)| !allowed.contains(&key.as_str()));
    let with_token = published
        .filter(|(_, node)| node.has_text(&|text| !variables::withheld_in(text).is_empty()));
    Problem::all(with_token.map(|(key, node)| {
        problem!("`{key}` takes a token from the environment, and would publish it")
            .help("a token can go in an address that is fetched, in `build` and in `test`")
            .at(node.place())
    }))
}

/// `target.*`. What a target lacks is empty text, so that `{% if target.cuda %}` works.
pub fn target_values(target: &Target) -> Value {
    fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    json!({
        "name": target.name,
        "os": text(target.os()),
        "arch": text(target.platform.map(|platform| platform.arch_name())),
        "subdir": target.subdir(),
        "triplet": text(target.platform.map(|platform| platform.triplet())),
        "glibc": text(target.glibc.as_ref()),
        "cuda": text(target.cuda.as_ref()),
        "cuda_major": text(target.cuda.as_ref().map(|cuda| cuda.major())),
        "gpus": target.gpus,
        "jetpack": text(target.jetpack.as_ref()),
        "python": text(target.python.first()),
        "label": text(target.label.as_ref()),
    })
}
