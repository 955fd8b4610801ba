//! Messages quote what users and other programs wrote. Such text must hold no token, and must not
//! steer a terminal or a workflow.

use serde_json::Value;

use super::actions;
use crate::base::secret::scrub;

pub fn tame(text: &str) -> String {
    let escapes_and_controls = regex!(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]");
    let plain = escapes_and_controls.replace_all(text, "");

    if actions::is_inside() {
        scrub(&actions::defuse(&plain))
    } else {
        scrub(&plain)
    }
}

pub fn scrub_json(value: &mut Value) {
    match value {
        Value::String(text) => *text = scrub(text),
        Value::Array(items) => items.iter_mut().for_each(scrub_json),
        Value::Object(fields) => fields.values_mut().for_each(scrub_json),
        _ => {}
    }
}
