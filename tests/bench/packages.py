"""A check through each package, beside a bare request on a kept connection in that language."""
import http.client
import importlib
import json
import os
import shutil
import socket
import sys
import time
from pathlib import Path

from bench import bearing, launch, output, project, show

HERE = Path(__file__).resolve().parent
INSTALLED = Path(os.environ["WRIT_TEST_PACKAGES"])
NODE = shutil.which("node")
# The sides take turns, and a sample is the mean of one turn.
WARM_TURNS, TURNS, CHECKS = 40, 200, 50


def in_python(token, path):
    sys.path.insert(0, str(INSTALLED / "python"))
    package = importlib.import_module("writ").Token(token)
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(path)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def bare():
        body = json.dumps({"action": "shop.read", "resource": "orders"}).encode()
        connection.request("POST", "/v1/check", body, headers)
        return json.loads(connection.getresponse().read())["decision"]

    def turn_ms(check):
        started = time.perf_counter()
        for _ in range(CHECKS):
            assert check() == "allow"
        return (time.perf_counter() - started) * 1000 / CHECKS

    sides = bare, lambda: package.check("shop.read", "orders").decision
    return [[turn_ms(side) for side in sides] for _ in range(WARM_TURNS + TURNS)]


def in_node(token, path):
    shutil.copytree(INSTALLED / "node_modules", Path.home() / "node_modules")
    program = shutil.copy(HERE / "packages.mjs", Path.home())
    return json.loads(output(NODE, program, path, str(WARM_TURNS + TURNS), str(CHECKS),
                             env=bearing(token)))


def main():
    with project():
        output("writ", "policy", "add", "allow", "shop.read:*")
        token = output("writ", "token", "mint", "shop", "--allow", "shop.read:orders")
        path = json.loads(output("writ", "whoami", "--connection"))["server"].removeprefix("unix:")
        for language, measure in ("Python", in_python), ("Node", in_node):
            bare, ours = zip(*measure(token, path)[WARM_TURNS:])
            show(f"a bare keep-alive request in {language}", bare)
            show(f"a check through the {language} package", ours, bare)


if __name__ == "__main__":
    launch(main)
