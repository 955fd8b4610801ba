//! The recipe's JSON Schema, as lenient as the reader is.

use serde_json::{Value, json};

use super::keys::Document;
use super::read::SHORTHAND;

pub fn json_schema() -> Value {
    let mut schema = schemars::schema_for!(Document).to_value();
    for (name, table) in schema["$defs"].as_object_mut().into_iter().flatten() {
        if SHORTHAND.contains(&name.as_str()) {
            table["type"] = json!(["object", "string"]);
        }
        for (key, value) in table
            .get_mut("properties")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flatten()
        {
            widen(
                value,
                name == "Build" && ["cmake", "python"].contains(&key.as_str()),
            );
        }
    }
    for value in schema["properties"]
        .as_object_mut()
        .into_iter()
        .flat_map(|keys| keys.values_mut())
    {
        widen(value, false);
    }
    schema["required"] = json!(["release", "package"]);
    schema["$defs"]["Release"]["required"] = json!(["version"]);
    schema
}

fn widen(key: &mut Value, takes_true: bool) {
    let Some(key) = key.as_object_mut() else {
        return;
    };
    key.remove("default");
    if let Some(item) = key.remove("items") {
        key.remove("type");
        key.insert(
            "anyOf".into(),
            json!([{ "type": "array", "items": item }, item]),
        );
    } else if takes_true {
        key.insert("type".into(), json!(["object", "boolean"]));
    }
}
