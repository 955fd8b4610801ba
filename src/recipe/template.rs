//! Fills in a recipe's `{{ templates }}`.

use std::collections::BTreeSet;

use minijinja::value::Serde;
use serde_json::{Value, json};

use super::node::Node;
use crate::base::error::{Problem, Result};
use crate::base::list::suggest;
use crate::base::process::{self, Env};
use crate::base::secret::variables::{self, RESERVED};
use crate::base::text;
use crate::model::target::Target;
use crate::model::version::Dotted;

/// Every name that a template can start with. Not each has a value at every key.
const NAMES: [&str; 7] = [
    "version", "target", "python", "env", "date", "hour", "commit",
];

/// Gives the value of a name, if it has one here. It is asked only for names that a template uses.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Result<Option<Value>>;

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// A variable that holds a secret stays in the result as a reference to it.
pub fn render(text: &str, lookup: Lookup) -> Result<String> {
    if !is_template(text) {
        return Ok(text.into());
    }

    let engine = text::engine("{{", "}}");
    let template = engine
        .template_from_str(text)
        .map_err(|error| cannot_render(&error).help("write a literal {{ as {{ '{{' }}"))?;

    // These are dotted paths, such as `target.cuda`.
    let used: BTreeSet<String> = template.undeclared_variables(true).into_iter().collect();
    let env = readable_environment();
    let values = values_for(&used, &env, lookup)?;

    let rendered = template
        .render(Serde(&values))
        .map_err(|error| explain(&error, &used, &values))?;

    let read = env.keys().filter(|variable| may_read(&used, variable));
    Ok(variables::withhold(&rendered, read.map(String::as_str)))
}

fn readable_environment() -> Env {
    let mut env = process::environment();
    env.retain(|name, _| !RESERVED.contains(&name.as_str()));
    env
}

fn values_for(used: &BTreeSet<String>, env: &Env, lookup: Lookup) -> Result<Value> {
    let mut values = json!({ "env": env });

    for path in used {
        let name = first_name(path);
        if name != "env"
            && let Some(value) = lookup(name)?
        {
            values[name] = value;
        }
    }
    Ok(values)
}

fn first_name(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}

/// A template that takes `env` as a whole, as in `env["NAME"]`, may have read any variable.
fn may_read(used: &BTreeSet<String>, variable: &str) -> bool {
    used.contains("env") || used.contains(&format!("env.{variable}"))
}

/// Names the value that is missing, which the engine's own error does not.
fn explain(error: &minijinja::Error, used: &BTreeSet<String>, values: &Value) -> Problem {
    let has_value = |path: &str| {
        let pointer = format!("/{}", path.replace('.', "/"));
        values.pointer(&pointer).is_some()
    };

    match used.iter().find(|path| !has_value(path)) {
        Some(path) => problem!("the template uses `{path}`, which has no value")
            .help(advice_on_missing(path, values))
            .usage(),
        None => cannot_render(error),
    }
}

fn advice_on_missing(path: &str, values: &Value) -> String {
    if let Some(variable) = path.strip_prefix("env.") {
        if RESERVED.contains(&variable) {
            return "a token never reaches a recipe".into();
        }
        return format!("set {variable}, or write {{{{ {path} | default('...') }}}}");
    }

    if let Some((name, key)) = path.split_once('.')
        && let Some(table) = values[name].as_object()
    {
        return suggest(key, table.keys().map(String::as_str));
    }

    if NAMES.contains(&first_name(path)) {
        "it is not known at this key".into()
    } else {
        suggest(path, NAMES)
    }
}

fn cannot_render(error: &minijinja::Error) -> Problem {
    let why = match error.detail() {
        Some(detail) => detail.to_string(),
        None => error.kind().to_string(),
    };

    problem!("cannot fill in this template: {why}").usage()
}

/// Refuses a token in any key of a filled-in table but those that hand it to a server or a script.
pub fn check_tokens(table: &Node, allowed: &[&str]) -> Result<()> {
    let withholds_token = |text: &str| !variables::withheld_in(text).is_empty();

    let mut problems = Vec::new();
    for (key, node) in table.entries() {
        if !allowed.contains(&key.as_str()) && node.has_text(&withholds_token) {
            problems.push(published_token(key).at(node.place()));
        }
    }

    Problem::all(problems)
}

fn published_token(key: &str) -> Problem {
    problem!("`{key}` takes a token from the environment, and would publish it")
        .help("a token can go in an address that is fetched, in `build` and in `test`")
}

/// `target.*`. What a target lacks is empty text, so that `{% if target.cuda %}` works.
pub fn target_values(target: &Target) -> Value {
    json!({
        "name": target.name,
        "os": text_or_empty(target.os()),
        "arch": text_or_empty(target.platform.map(|platform| platform.arch_name())),
        "subdir": target.subdir(),
        "triplet": text_or_empty(target.platform.map(|platform| platform.triplet())),
        "glibc": text_or_empty(target.glibc.as_ref()),
        "cuda": text_or_empty(target.cuda.as_ref()),
        "cuda_major": text_or_empty(target.cuda.as_ref().map(Dotted::major)),
        "gpus": target.gpus,
        "jetpack": text_or_empty(target.jetpack.as_ref()),
        "python": text_or_empty(target.python.first()),
        "label": text_or_empty(target.label.as_ref()),
    })
}

fn text_or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_for(target: &str, text: &str) -> Result<String> {
        let target = Target::builtin(target)?;

        render(text, &|name| match name {
            "target" => Ok(Some(target_values(&target))),
            _ => Ok(None),
        })
    }

    #[test]
    fn what_a_target_lacks_counts_as_false() {
        let text = "foo{% if target.cuda %}-cu{{ target.cuda_major }}{% endif %}";

        assert_eq!(render_for("jetpack6", text).unwrap(), "foo-cu12");
        assert_eq!(render_for("linux-x86_64", text).unwrap(), "foo");
    }

    #[test]
    fn a_name_without_a_value_comes_with_advice() {
        for (text, advice) in [
            ("{{ target.glibx }}", "did you mean `glibc`?"),
            ("{{ verison }}", "did you mean `version`?"),
            ("{{ commit }}", "it is not known at this key"),
            ("{{ env.GITHUB_TOKEN }}", "a token never reaches a recipe"),
        ] {
            let problem = render_for("jetpack6", text).unwrap_err();

            assert_eq!(problem.help.as_deref(), Some(advice));
        }
    }
}
