"""What a release promises: its folder in compat/ has a stored home, a script and its names."""
import re
from pathlib import Path

import openapi
from harness import GITCONFIG, write
from net_harness import NetTest, mount_over

RELEASES = Path(__file__).with_name("compat")


def fields_of(schema, prefix):
    schema = openapi.follow(schema)
    yield from (f"{prefix} = {value}" for value in schema.get("enum", []) if value is not None)
    for name, member in schema.get("properties", {}).items():
        yield f"{prefix}.{name}"
        yield from fields_of(member, f"{prefix}.{name}")
    for part in "items", "additionalProperties":
        if isinstance(schema.get(part), dict):
            yield from fields_of(schema[part], prefix)
    for choice in "allOf", "oneOf", "anyOf":
        for part in schema.get(choice, []):
            yield from fields_of(part, prefix)


def names_in_api():
    for method, path, operation in openapi.operations():
        route = f"{method} {path}"
        yield route
        for parameter in operation.get("parameters", []):
            yield f"{route} ?{openapi.follow(parameter)['name']}"
        messages = {"body": operation.get("requestBody", {}), **operation["responses"]}
        for kind, message in messages.items():
            for content in message.get("content", {}).values():
                yield from fields_of(content.get("schema", {}), f"{route} {kind}")
    problem = openapi.follow(openapi.NO_ROUTE["responses"]["default"])
    for content in problem["content"].values():
        yield from fields_of(content["schema"], "problem")


class CompatTest(NetTest):
    """The home is /home/me, since tokens and worktrees name their repository by its path."""

    FILES = {**NetTest.FILES, "Makefile": "deploy:\n\t@echo deployed\n"}

    def setUp(self):
        super().setUp()
        write(self.scratch / "homes/me/.gitconfig", GITCONFIG)
        mount_over("/home", self.scratch / "homes")
        self.home = Path("/home/me")
        self.repo = self.home / "shop"
        self.writ_home = self.home / ".local/state/writ"
        self.env.update(HOME=str(self.home))

    def names_in_commands(self):
        listed = self.writ("--help").stdout.split("Examples:")[0]
        verbs = re.findall(r"^  (.+?)  ", listed, re.M)
        for command in "writd", *(f"writ {verb}" for verb in verbs):
            yield command
            text = self.execute(*command.split(), "--help").stdout
            yield from (f"{command} {flag}" for flag in re.findall(r"^  (--[a-z-]+)", text, re.M))

    def names(self):
        """Every verb, flag, route, field and listed value."""
        return {*self.names_in_commands(), *names_in_api()}
