"""The farm's public surface as data, and what would break a program that was written against an earlier one."""

import inspect
import tempfile
from pathlib import Path

import typer

import farm.errors
from farm.actions.controller import open_controller
from farm.cli import app
from farm.cli.lab_file import Lab
from farm.client import Client
from farm.common.settings import Settings
from farm.frames import to_frame
from farm.jobs.spec import JobSpec
from farm.service.app import create_app
from farm.worker.hooks import Hooks

ERRORS = "FarmError Unavailable LabError BadInput NotFound Conflict TooLarge NotSignedIn Forbidden TooManyTries"
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
SCOPES = ["read", "submit", "exec", "admin"]


def openapi():
    with tempfile.TemporaryDirectory() as home:
        return create_app(open_controller(Settings(home=Path(home)))).test_client().get("/api/v1/openapi.json").json


def commands(command=None, name="farm"):
    command = command or typer.main.get_command(app)
    yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}")


def present():
    """Each name has what may be given to it, and what must be."""
    calls = {f"Client.{name}": method for name, method in vars(Client).items() if name == "__init__" or name[0] != "_"}
    names = {name: _signature(function) for name, function in (calls | {"to_frame": to_frame}).items()}
    names |= {name: _options(command) for name, command in commands()}
    for name in ERRORS.split():
        names[name] = {"may": [base.__name__ for base in getattr(farm.errors, name).__mro__], "must": []}
    names["settings"] = {"may": sorted(Settings.model_fields), "must": []}
    files = {kind.__name__: kind.model_json_schema() for kind in (JobSpec, Lab, Hooks)}
    return {"names": names, "files": files, "openapi": openapi()}


def _signature(function):
    parameters = list(inspect.signature(function).parameters.values())
    placed = [f"{n}: {p.name}" for n, p in enumerate(parameters) if p.kind == p.POSITIONAL_OR_KEYWORD]
    named = ["**" if p.kind == p.VAR_KEYWORD else p.name for p in parameters]
    return {
        "may": placed + named,
        "must": [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD],
    }


def _options(command):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    spellings = [
        [f"argument {arguments.index(each)}"] if each in arguments else each.opts + each.secondary_opts
        for each in command.params
    ]
    must = [words[0] for words, each in zip(spellings, command.params, strict=True) if each.required]
    return {"may": [word for words in spellings for word in words], "must": must}


def breaks(old, new):
    for name, was in old["names"].items():
        now = new["names"].get(name, {"may": [], "must": ["to exist"]})
        yield from (f"{name} lost {word}" for word in was["may"] if word not in now["may"])
        yield from (f"{name} now needs {word}" for word in now["must"] if word not in was["must"])
    for name, was in old["files"].items():
        yield from Schemas(was, new["files"][name], given=True).breaks(was, new["files"][name], name)
    for path, operations in old["openapi"]["paths"].items():
        for method, was in operations.items():
            now, where = new["openapi"]["paths"].get(path, {}).get(method), f"{method.upper()} {path}"
            yield from (
                _operation_breaks(old["openapi"], new["openapi"], was, now, where) if now else [f"{where} is gone"]
            )


def _operation_breaks(old, new, was, now, where):
    scope_was, scope_now = (SCOPES.index(each["description"].split("`")[-2]) for each in (was, now))
    if scope_now > scope_was:
        yield f"{where} needs a wider scope"
    given, taken = Schemas(old, new, given=True), Schemas(old, new, given=False)
    yield from given.breaks(_parameters(was), _parameters(now), where)
    bodies = [(given, was.get("requestBody"), now.get("requestBody"))]
    bodies += [(taken, reply, now["responses"].get(status)) for status, reply in was["responses"].items()]
    for schemas, before, after in bodies:
        if before and not after:
            yield f"{where} lost a body or a status"
        for kind, content in (before or {}).get("content", {}).items() if after else ():
            if kind not in after.get("content", {}):
                yield f"{where} lost {kind}"
            else:
                yield from schemas.breaks(content.get("schema", {}), after["content"][kind].get("schema", {}), where)


def _parameters(operation):
    listed = operation.get("parameters", [])
    required = [each["name"] for each in listed if each.get("required")]
    return {"properties": {each["name"]: each["schema"] for each in listed}, "required": required}


class Schemas:
    """What is `given` to the farm may only widen. What is taken from it keeps its fields and their types."""

    def __init__(self, old_root, new_root, given):
        self._roots, self._given, self._seen = (old_root, new_root), given, set()

    def breaks(self, was, now, where):
        if (pair := (was.get("$ref"), now.get("$ref"))) in self._seen:
            return
        self._seen |= {pair} if all(pair) else set()
        before, after = (self._forms(schema, root) for schema, root in zip((was, now), self._roots, strict=True))
        if changed := before.keys() - after.keys() if self._given else after.keys() - before.keys():
            yield f"{where} changed its type: {', '.join(map(str, changed))}"
        for kind in before.keys() & after.keys():
            yield from self._form_breaks(before[kind], after[kind], where)

    def _form_breaks(self, was, now, where):
        for name, field in was.get("properties", {}).items():
            kept = now.get("properties", {}).get(name)
            yield from [f"{where} lost {name}"] if kept is None else self.breaks(field, kept, f"{where} {name}")
        needed, needs = set(was.get("required", [])), set(now.get("required", []))
        yield from (
            f"{where} changed whether {name} is required"
            for name in (needs - needed if self._given else needed - needs)
        )
        yield from (
            f"{where} lost the word {word}" for word in was.get("enum", []) if word not in now.get("enum", [word])
        )
        for part in ("items", "additionalProperties"):
            if isinstance(was.get(part), dict) and isinstance(now.get(part), dict):
                yield from self.breaks(was[part], now[part], where)
        for bound in (set(LOWER_BOUNDS + UPPER_BOUNDS) & now.keys()) if self._given else ():
            if bound not in was or (now[bound] - was[bound]) * (1 if bound in LOWER_BOUNDS else -1) > 0:
                yield f"{where} has a tighter {bound}"

    def _forms(self, schema, root):
        if "$ref" in schema:
            schema, steps = root, schema["$ref"].split("/")[1:]
            for step in steps:
                schema = schema[step]
        if "anyOf" in schema:
            return {kind: form for each in schema["anyOf"] for kind, form in self._forms(each, root).items()}
        return {str(schema.get("type")): schema}
