"""`writ init`, with stand-ins for the package managers."""
import json

from harness import write
from test_project import ProjectTest

PACKAGE = {"package.json": '{"scripts": {"test": "node test.js"}}'}
NPM_LOCK = """{"packages": {"node_modules/a": {
  "resolved": "https://bob:canary@Files.example.com/a.tgz",
  "funding": {"url": "https://donate.example.com"}}}}"""


class Init(ProjectTest):
    def setUp(self):
        super().setUp()
        self.tools = self.scratch / "tools"
        self.env["PATH"] = f"{self.tools}:{self.env['PATH']}"
        for name in "npm", "pnpm", "yarn", "go", "python3":
            write(self.tools / name,
                  "#!/bin/sh\ntest -d ~ && echo ${MIRROR:-https://example.com/}\n", 0o755)

    def written(self, files, **options):
        """What it writes for a new repository with these files."""
        repo = self.scratch / f"repo{len(list(self.scratch.iterdir()))}"
        for name, text in files.items():
            write(repo / name, text)
        self.git("init", "-q", cwd=repo)
        reply = self.writ_json("init", "--yes", cwd=repo, **options)
        self.assertEqual(json.loads((repo / "writ.json").read_text()), reply["project"])
        self.assertEqual(self.writ("trust", cwd=repo).stdout, f"trusted: {repo}/writ.json\n")
        return reply["project"], reply["warnings"]

    def test_each_tool(self):
        venv = "python3 -m venv .venv && .venv/bin/pip install "
        cases = [
            ({**PACKAGE, "package-lock.json": NPM_LOCK}, "npm ci", "npm test", ["", "files."]),
            ({"package.json": "{}"}, "npm install --no-package-lock", None, [""]),
            ({**PACKAGE, "pnpm-lock.yaml": "resolution: {tarball: https://a.example.com/a}"},
             "pnpm install --frozen-lockfile", "pnpm test", ["a.", ""]),
            ({**PACKAGE, "yarn.lock": '# https://b.example.com\nresolved "https://a.example.com"'},
             "yarn install --frozen-lockfile", "yarn test", ["a.", ""]),
            ({**PACKAGE, "yarn.lock": "__metadata:"},
             "yarn install --immutable", "yarn test", [""]),
            ({"uv.lock": 'name = "pytest"\nsdist = { url = "https://a.example.com/a" }'},
             "uv sync --frozen", "uv run --no-sync pytest", ["a."]),
            ({"requirements.txt": "\ufeffpytest\r\n-i https://a.example.com\r\n", "setup.py": ""},
             venv + "-r requirements.txt -e . pytest",
             ".venv/bin/python -m pytest", ["a.", ""]),
            ({"go.mod": "", "Makefile": "test:"},
             "go mod download && { go list -e -deps -test -export ./... && "
             "{ go test -count=1 -exec '/bin/sh -c :' ./... || :; }; } >/dev/null",
             "go test ./...", [""]),
            ({"CMakeLists.txt": "", "Makefile": ""}, None,
             "cmake -B build && cmake --build build && ctest --test-dir build", []),
            ({"Makefile": "all:\ncheck: all\n"}, None, "make check", []),
        ]
        for files, command, check, hosts in cases:
            with self.subTest(files=list(files)):
                project, warnings = self.written(files)
                setup = project.get("setup", {})
                self.assertEqual(
                    (setup.get("command"), project.get("check"), setup.get("allow", [])),
                    (command, check, [f"net:{host}example.com:443" for host in hosts]))
                self.assertEqual((project.get("env"), warnings), (None, []))

    def test_a_package_that_is_copied_from_the_checkout_is_an_input(self):
        package = json.dumps({"dependencies": {"a": "file:./libs/a", "b": "file:../b", "c": "1"}})
        project, _ = self.written({"package.json": package, "pnpm-lock.yaml": ""})
        self.assertEqual(project["setup"]["inputs"], ["pnpm-lock.yaml", "libs/a"])

    def test_cargo_names_its_hosts_only_once_it_has_been_used(self):
        files = {"Cargo.toml": "", "Cargo.lock": ""}
        project, warnings = self.written(files)
        self.assertEqual(project, {
            "setup": {"command": "cargo fetch --locked", "inputs": ["Cargo.lock"]},
            "check": "cargo test", "share": ["target"]})
        self.assertIn("found no host for Cargo", warnings[0])
        write(self.home / ".cargo/registry/index/my-index.example.com-0a1b/config.json",
              '{"dl": "https://files.example.com/crates"}')
        self.assertEqual(self.written(files)[0]["setup"]["allow"],
                         ["net:files.example.com:443", "net:my-index.example.com:443"])

    def test_your_own_mirror_is_passed_on_without_its_credentials(self):
        mirror = "https://bob:can@ary@mirror.example.com:8443/go?key=canary,direct"
        project, warnings = self.written({"go.mod": ""}, env={"MIRROR": mirror})
        self.assertEqual(project["setup"]["allow"], ["net:mirror.example.com:8443"])
        self.assertEqual(project["env"], {"GOPROXY": "https://mirror.example.com:8443/go,direct"})
        self.assertIn("GOPROXY is your own setting", warnings[0])
        project, _ = self.written({"go.mod": ""}, env={"MIRROR": "https://bob:can/ary@example.com"})
        self.assertNotIn("bob", json.dumps(project))

    def test_the_repository_supplies_no_tool_and_no_setting(self):
        self.commit(PACKAGE)
        own = write(self.repo / "bin/npm", "#!/bin/sh\necho https://own.example.com\n", 0o755)
        write(self.tools / "npm", "#!/bin/sh\ncat package.json || echo http://example.com\n")
        self.git("worktree", "add", "-q", str(self.home / "topic"))
        other = write(self.home / "topic/bin/npm", own.read_text(), 0o755)
        self.env["PATH"] = f"bin:{own.parent}:{other.parent}:{self.env['PATH']}"
        reply = self.writ_json("init", "--yes")
        self.assertEqual(reply["project"]["setup"]["allow"], ["net:example.com:80"])

    def test_it_asks_for_hosts_and_replaces_nothing(self):
        self.assertIn("has no file of npm", self.writ("init", status=2).stderr)
        self.commit(PACKAGE)
        self.assertIn("net:example.com:443", self.answer("n", "init", status=1))
        self.assertIn("is not trusted", self.writ("token", "mint", "web").stderr)
        self.answer("y", "init")
        self.assertEqual(self.writ("token", "mint", "web").stderr, "")

        self.project(deny="read:customers")
        self.assertIn("is left as it is", self.writ("init", "--yes", status=1).stderr)
        self.assertEqual((self.repo / "writ.json").read_text(), '{"deny": "read:customers"}')
