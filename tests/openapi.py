"""GitHub's published OpenAPI description: what replies must hold, and a check of each exchange."""

import functools
import json
import re

import jsonschema

from support import TOOLS


@functools.cache
def description():
    return json.loads((TOOLS / "api.github.com.json").read_text())


def resolved(node):
    while "$ref" in node:
        node = functools.reduce(dict.get, node["$ref"].split("/")[1:], description())
    return node


def plain(node):
    """OpenAPI 3.0's schema as JSON Schema."""
    if isinstance(node, list):
        return [plain(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {key: plain(value) for key, value in resolved(node).items() if key != "example"}
    return {"anyOf": [schema, {"type": "null"}]} if schema.get("nullable") is True else schema


@functools.cache
def skeleton(name):
    """The least that a schema asks for."""

    def least(schema):
        schema = resolved(schema)
        if schema.get("nullable") or "enum" in schema:
            return None if schema.get("nullable") else schema["enum"][0]
        if schema["type"] == "object":
            return {key: least(schema["properties"][key]) for key in schema.get("required", [])}
        text = "2020-01-01T00:00:00Z" if schema.get("format") == "date-time" else ""
        return {"string": text, "integer": 0, "boolean": False, "array": []}[schema["type"]]

    return least(description()["components"]["schemas"][name])


@functools.cache
def routes():
    paths = [path for path in description()["paths"] if re.match(r"/repos/{owner}/{repo}($|/releases|/git/)", path)]
    pattern = lambda path: re.sub(r"{\w+}", "[^/]+", re.sub(r"{\w+_id}", r"\\d+", path.replace("{ref}", ".+")))
    return [(re.compile(pattern(path)), path) for path in paths]


@functools.cache
def validator(path, method, status):
    operation = description()["paths"][path][method]
    part = operation.get("requestBody", {}) if status is None else resolved(operation["responses"].get(str(status), {}))
    schema = part.get("content", {}).get("application/json", {}).get("schema")
    return schema and jsonschema.Draft4Validator(plain(schema))


def violations(method, path, query, request, status, reply):
    method = method.lower()
    found = [
        known for pattern, known in routes() if pattern.fullmatch(path) and method in description()["paths"][known]
    ]
    if not found:
        return [f"{method} {path} is no operation"]
    operation = description()["paths"][found[0]][method]
    allowed = {resolved(parameter)["name"] for parameter in operation.get("parameters", [])}
    problems = [f"{path} takes no {name}" for name in query if name not in allowed]
    if isinstance(request, dict):
        check = validator(found[0], method, None)
        problems += [error.message for error in check.iter_errors(request)]
        problems += [f"{path} takes no {key}" for key in request if key not in check.schema["properties"]]
    if status < 300 and str(status) not in operation["responses"]:
        problems.append(f"{method} {path} never answers {status}")
    check = validator(found[0], method, status)
    # The service leaves assets in the state `starter`, which its description lacks.
    return problems + [
        error.message
        for error in (check.iter_errors(reply) if check and reply else [])
        if "starter" not in error.message
    ]
