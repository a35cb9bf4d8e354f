"""Holds real exchanges to docs/openapi.json."""
import functools
import json
import re
from pathlib import Path

DOCUMENT = json.loads((Path(__file__).resolve().parents[3] / "docs/openapi.json").read_text())
NO_ROUTE = {"responses": {"default": {"$ref": "#/components/responses/Problem"}}}
SAMPLE = 8  # of a long list, this many items at each end are checked


def operations():
    return [(method.upper(), path, operation) for path, methods in DOCUMENT["paths"].items()
            for method, operation in methods.items()]


@functools.cache
def routes():
    """Exact paths come first."""
    return [(method, re.compile(re.sub(r"{\w+}", "[^/]+", path)), operation)
            for method, path, operation in sorted(operations(), key=lambda each: "{" in each[1])]


def follow(node):
    if "$ref" not in node:
        return node
    return functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], DOCUMENT)


def closed(schema):
    """Written out, and refusing a member that it does not list, which a client should not do."""
    schema = dict(follow(schema))
    for part in map(closed, schema.pop("allOf", [])):
        schema = {**part, "required": schema.get("required", []) + part.get("required", []),
                  "properties": {**schema.get("properties", {}), **part["properties"]}}
    for key, value in schema.items():
        if key in ("items", "additionalProperties") and isinstance(value, dict):
            schema[key] = closed(value)
        elif key in ("oneOf", "anyOf"):
            schema[key] = list(map(closed, value))
        elif key == "properties":
            schema[key] = {name: closed(member) for name, member in value.items()}
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


@functools.cache
def validator(schema_text):
    import jsonschema  # slow, and many tests never call the API
    return jsonschema.Draft202012Validator(closed(json.loads(schema_text)))


def sample(value, keep_nulls):
    if isinstance(value, list):
        return [sample(item, keep_nulls) for item in value[:SAMPLE] + value[SAMPLE:][-SAMPLE:]]
    if isinstance(value, dict):
        return {key: sample(member, keep_nulls) for key, member in value.items()
                if keep_nulls or member is not None}
    return value


def fault(content, value):
    errors = validator(json.dumps(content.get("schema", {}))).iter_errors(value)
    return next((f"at {list(error.absolute_path)}, {error.message}" for error in errors), None)


def mismatch(method, target, body, status, media_type, reply):
    """Why the exchange is not as described, or None. A request counts only if it succeeded."""
    path = target.partition("?")[0]
    operation = next((operation for known, pattern, operation in routes()
                      if known == method and pattern.fullmatch(path)), NO_ROUTE)
    if path.startswith("/v1/broker/"):
        return None  # the reply is the upstream's
    responses = operation["responses"]
    response = responses.get(str(status), responses["default"] if status >= 400 else {})
    content = follow(response).get("content", {}).get(media_type)
    if content is None:
        return f"no reply {status} of the type {media_type} is described"
    if problem := fault(content, sample(reply, True)):
        return f"in the reply, {problem}"
    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if status < 300 and content and isinstance(body, dict):
        return (problem := fault(content, sample(body, False))) and f"in the request, {problem}"
    return None


def check(method, target, body, response, reply):
    media_type = response.getheader("Content-Type")
    if why := mismatch(method, target, body, response.status, media_type, reply):
        raise AssertionError(f"{method} {target} does not match docs/openapi.json: {why}")
