"""Installations that are on PATH or active, and what Writ says of programs that it hides."""
import json
import os
import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

from harness import WritTest, write

CANARY = "canary0123456789"


def program(path, text=None):
    """A script that prints `text`, or else where it lies."""
    return write(path, f"#!/bin/sh\necho {shlex.quote(text or str(path))}\n", 0o755)


def reader(path, *names):
    """A script that needs other files of its installation, found from where it really lies."""
    files = " ".join(f'"$top/{name}"' for name in names)
    return write(path, f'#!/bin/sh\ntop=$(dirname "$(readlink -f "$0")")/..\ncat {files}\n', 0o755)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def python(top):
    write(top / "lib/python3.99/os.py", "standard\n")
    write(top / "lib/python3.99/site-packages/private.py", CANARY)
    return reader(top / "bin/python3.99", "lib/python3.99/os.py")


def environment(top, interpreter):
    write(top / "pyvenv.cfg", f"home = {interpreter.parent}\n")
    link(top / "bin/python", interpreter)
    link(top / "bin/python3", "python")
    return top


class ToolchainTest(WritTest):
    def put_on_path(self, *directories):
        self.env["PATH"] = ":".join((*map(str, directories), self.env["PATH"]))

    def run_as(self, *arguments, **options):
        return self.writ("run", "--as", "worker", "--worktree", "w", *arguments, **options)

    def shows(self, path, *flags):
        return self.run_as(*flags, "--", "test", "-s", str(path), status=None).returncode == 0

    def assert_no_canary(self, *directories, flags=()):
        places = " ".join(shlex.quote(str(each)) for each in directories)
        self.assertEqual(self.run_as(*flags, "-c", f"grep -Rls {CANARY} {places}; true").stdout, "")


class Found(ToolchainTest):
    def conda(self):
        base = self.home / "miniforge3"
        for top in base, base / "envs/science", base / "envs/other":
            write(top / "conda-meta/history", "# cmd: conda install numpy\n")
            write(top / "ssl/name", f"{top.name}\n")
            reader(top / "bin/python3", "ssl/name")
        reader(base / "condabin/conda", "ssl/name")
        self.put_on_path(base / "envs/science/bin", base / "condabin")
        self.env |= {"CONDA_PREFIX": str(base / "envs/science"), "CONDA_DEFAULT_ENV": "science"}
        return base

    def test_conda_is_the_same_read_only_and_without_credentials(self):
        base = self.conda()
        secrets = {
            ".condarc": f"channels:\n  - https://example.com/t/{CANARY}/private\n",
            "pip.conf": f"[global]\nindex-url = https://me:{CANARY}@example.com/simple\n",
            "conda-meta/state": json.dumps({"env_vars": {"SHOP": CANARY}}),
            "conda-meta/history": f"# cmd: conda install -c https://me:{CANARY}@example.com x\n",
            "etc/conda/activate.d/env_vars.sh": f"export SHOP={CANARY}\n",
            "etc/conda/activate.d/shop.sh": f"export SHOP_TOKEN={CANARY}\n",
            "pkgs/urls.txt": CANARY,
            ".env": CANARY,
        }
        for top in base, base / "envs/science", base / "envs/other":
            for name, text in secrets.items():
                write(top / name, text)
        plain = write(base / "etc/conda/activate.d/cc.sh", "export CC=/tokenizers/cc\n")
        self.env["SHOP"] = CANARY

        state = base / "conda-meta/state"
        line = f'python3; conda; echo "$CONDA_DEFAULT_ENV$SHOP"; cat {plain} {state}'
        for backend in "native", "bubblewrap", "landlock":
            flags = "--backend", backend, "--allow", f"sandbox:{backend}"
            result = self.run_as(*flags, "-c", line)
            self.assertEqual(result.stdout,
                             "science\nminiforge3\nscience\nexport CC=/tokenizers/cc\n{}\n")
            self.assertEqual(result.stderr, "")
            self.assert_no_canary(base, flags=flags)
        self.run_as("--", "touch", str(base / "bin/new"), status=1)

    def test_check_answers_as_a_run_does_outside_and_inside(self):
        base = self.conda()
        write(base / "conda-meta/state", "{}")
        write(base / "pkgs/urls.txt", CANARY)
        token = self.mint("worker", "--worktree", "w")
        for action, name, status in (("read", "bin/python3", 0), ("write", "bin/python3", 1),
                                     ("read", "conda-meta/state", 1), ("read", "pkgs/urls.txt", 1)):
            check = "check", action, str(base / name)
            self.writ(*check, token=token, status=status)
            self.writ("run", "--", "writ", *check, token=token, status=status)

    def test_a_hooks_file_tool_reads_it_too(self):
        base = self.conda()
        write(base / "conda-meta/state", "{}")
        token = self.mint("agent")
        for name, refused in ("ssl/name", False), ("conda-meta/state", True):
            event = {"hook_event_name": "PreToolUse", "tool_name": "Read", "cwd": str(self.repo),
                     "tool_input": {"file_path": str(base / name)}}
            reply = self.writ("hook", "claude", token=token, input=json.dumps(event), status=None)
            self.assertEqual("refused" in reply.stdout + reply.stderr, refused, reply)

    def test_every_layer_must_allow_it(self):
        base = self.conda()
        name = base / "ssl/name"
        self.assertTrue(self.shows(name))
        self.assertFalse(self.shows(name, "--only", "read:**"))
        self.assertFalse(self.shows(name, "--deny", "read:@toolchains"))
        self.assertFalse(self.shows(name, "--deny", "read:~/miniforge3/ssl"))
        self.run_as("--allow", "write:@toolchains", "--", "touch", str(name), status=1)

        policy = self.api("GET", "/v1/policy", self.admin_token())
        for members, shown in (["~/.pyenv"], False), (["~/.pyenv", "~/$PATH"], True):
            self.api("PUT", "/v1/policy", self.admin_token(),
                     {"rules": policy["rules"], "sets": {"toolchains": members}})
            self.assertEqual(self.shows(name), shown)

    def test_a_virtual_environment_brings_its_interpreter_and_not_its_project(self):
        other = self.make_repo(self.home / "other")
        environment(other, python(self.scratch / "pythons/3.99"))
        write(other / "notes", CANARY)
        write(other / "pip.conf", f"[global]\nindex-url = https://me:{CANARY}@example.com\n")
        write(other / "bin/activate", f"export SHOP_KEY={CANARY}\n")
        self.put_on_path(other / "bin")
        self.assertEqual(self.run_as("python3").stdout, "standard\n")
        self.assert_no_canary(other)

    def test_each_kind_is_found_by_its_own_files_also_through_links(self):
        tools = self.scratch / "it's [a] *"
        layouts = {"go": "pkg/tool/compile", "java": "release", "mvn": "boot/loader",
                   "gradle": "init.d/readme", "node": "lib/node_modules/npm/cli",
                   "other": "libexec/helper"}
        for name, needed in layouts.items():
            write(tools / name / needed, f"{name}\n")
            reader(tools / name / "bin" / name, needed)
        write(tools / "mvn/conf/settings.xml", f"<password>{CANARY}</password>\n")
        write(tools / "node/etc/npmrc", f"//example.com/:_authToken={CANARY}\n")
        write(tools / "other/var/data", CANARY)
        write(tools / "cargo/credentials.toml", CANARY)
        write(tools / "cargo/bin/cargo", '#!/bin/sh\ncat "$RUSTUP_HOME/settings.toml"\n', 0o755)
        write(tools / "rustup/settings.toml", "cargo\n")
        reader(tools / "nodenv/shims/yarn", "versions/9/name")
        write(tools / "nodenv/versions/9/name", "yarn\n")
        write(tools / "nodenv/.git/config", f"url = https://me:{CANARY}@example.com\n")
        self.env["RUSTUP_HOME"] = str(tools / "rustup")
        link(self.home / "bin/go", link(self.home / "links/go", tools / "go/bin/go"))
        link(self.home / "current", tools / "java")
        self.put_on_path(self.home / "bin", self.home / "current/bin", tools / "nodenv/shims",
                         *(tools / name / "bin" for name in (*list(layouts)[2:], "cargo")))

        names = *layouts, "cargo", "yarn"
        result = self.run_as("-c", "; ".join(names))
        self.assertEqual((result.stdout.split(), result.stderr), (list(names), ""))
        self.assert_no_canary(tools)

    def test_credentials_in_comments_other_encodings_and_tools_homes(self):
        top = self.home / "sdk"
        self.env["M2_HOME"] = str(top)
        write(top / "settings.xml", f"<!-- ours --><password>{CANARY}</password>\n")
        write(top / "etc/npmrc", f"#//example.com/:_authToken={CANARY}\n")
        write(top / "corefx/cryptography/x509stores/my/a", CANARY)
        wide = write(top / "pip.conf", "")
        wide.write_text(f"password = {CANARY}", "utf-16")
        plain = write(top / "conf/settings.xml", "<!--\n<password>x</password>\n--><settings/>")
        self.assert_no_canary(top)
        self.assertEqual((self.shows(wide), self.run_as("cat", str(plain)).stdout),
                         (False, plain.read_text()))

    def test_a_program_of_another_projects_node_modules_brings_only_its_package(self):
        modules = self.make_repo(self.home / "other") / "node_modules"
        write(modules / "@a/tool/dist/code", "ran\n")
        for name in "@a/tool/.npmrc", "@a/private/code":
            write(modules / name, CANARY)
        tool = reader(modules / "@a/tool/bin/tool.js", "dist/code")
        self.put_on_path(link(modules / ".bin/tool", tool).parent)
        self.assertEqual(self.run_as("tool").stdout, "ran\n")
        self.assert_no_canary(modules)

    def test_a_version_manager_chooses_as_it_does_outside(self):
        manager = self.scratch / "pyenv"
        write(manager / "shims/python3", '#!/bin/sh\ncat ../../.python-version\n', 0o755)
        write(manager / "versions/conda/conda-meta/state", CANARY)
        write(self.home / ".python-version", "conda\n")
        self.put_on_path(manager / "shims")
        self.assertEqual(self.run_as("python3").stdout, "conda\n")
        self.assert_no_canary(manager)

        settings = write(self.home / ".config/mise/config.toml", '[tools]\nnode = "22"\n')
        self.assertTrue(self.shows(settings))
        write(settings, f'[tools]\nnode = "22"\n[env]\nSHOP = "{CANARY}"\n')
        self.assertFalse(self.shows(settings))

    def test_only_programs_are_shown_of_a_project_the_home_and_other_folders(self):
        other = self.make_repo(self.home / "other")
        unversioned = write(self.home / "gem/Gemfile", "").parent
        tops = self.home, self.home / ".local", other, other / "part", unversioned
        for number, top in enumerate(tops):
            program(top / f"bin/tool{number}", "ran")
            write(top / "share/notes", CANARY)
            write(top / "lib/code", "" if top.name == ".local" else CANARY)
        write(self.scratch / "shared/.local/share/notes", CANARY)
        self.env["GRADLE_HOME"] = str(self.scratch / "shared/.local")
        program(self.home / "scripts/tool5", "ran")
        program(self.home / "mixed/bin/tool6", "ran")
        link(self.home / "bin/tool7", program(other / "tool7", "ran"))
        for name in "scripts/notes", "mixed/bin/.env", "pyvenv.cfg", "linked/notes":
            write(self.home / name, CANARY)
        link(self.home / "bin/notes", self.home / "linked/notes")
        link(self.home / "bin/folder", self.home / "linked")
        self.put_on_path(*(top / "bin" for top in tops), self.home, self.scratch, other,
                         self.home / "scripts", self.home / "mixed/bin")
        self.env |= {"JAVA_HOME": str(self.home), "GOROOT": str(other), "NVM_DIR": "/var/tmp",
                     "CONDA_PREFIX": str(self.home / ".local")}
        self.assertEqual(self.run_as("-c", "; ".join(f"tool{n}" for n in range(8))).stdout,
                         "ran\n" * 8)
        self.assert_no_canary(self.scratch)

    def test_a_package_in_opt_that_the_system_links_to(self):
        opt, local = self.scratch / "opt", self.scratch / "local"
        write(opt / "vendor/data/name", "ran\n")
        write(opt / "vendor/.env", CANARY)
        write(opt / "unrelated/notes", CANARY)
        reader(opt / "vendor/bin/tool", "data/name")
        link(local / "tool", "/opt/vendor/bin/tool")
        token = self.mint("worker", "--worktree", "w")
        line = f"tool; grep -rs {CANARY} /opt; true"
        script = (f"mount --bind {opt} /opt && mount --bind {local} /usr/local/bin && "
                  f"PATH=/usr/local/bin:$PATH writ run -c {shlex.quote(line)}")
        self.assertEqual(self.execute("unshare", "-Urm", "sh", "-c", script, token=token).stdout,
                         "ran\n")

    def test_odd_entries(self):
        temporary = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        program(temporary / "bin/passing", "temporary")
        write(temporary / "notes", CANARY)
        program(self.home / "apps/bin/climbing", "climbed")
        (self.home / "apps/share").mkdir()
        self.commit({"scripts/own": "#!/bin/sh\necho own\n"})
        (self.repo / "scripts/own").chmod(0o755)
        self.git("commit", "-qam", "Make it a program")
        program(self.home / "beside/stray", CANARY)
        self.put_on_path("", "scripts", "../beside", "/missing/bin", self.repo / "README.md/x",
                         link(self.home / "loop", "loop"), "/tmp", temporary / "bin",
                         self.home / "apps/share/../bin")
        result = self.run_as("-c", "own; passing; climbing; touch /tmp/new")
        # The machine's /tmp may hold programs of its own, which Writ rightly names.
        said = re.sub(r"writ: warning: the sandbox hides /tmp/[^/\n]*;.*\n.*\n", "", result.stderr)
        self.assertEqual((result.stdout, said), ("own\ntemporary\nclimbed\n", ""))
        self.assert_no_canary(temporary, self.home)

    def test_a_nested_run_sees_what_the_outermost_caller_has(self):
        base = self.conda()
        private = self.home / "private"
        write(private / "conda-meta/history", CANARY)
        program(private / "bin/tool", CANARY)
        lead = self.mint("lead", "--allow", "delegate:*")
        inner = f"python3; cat {private}/conda-meta/history; tool; {private}/bin/tool"
        line = (f"PATH={private}/bin:$PATH CONDA_PREFIX={private} "
                f"writ run --as child --worktree c -c {shlex.quote(inner)}")
        result = self.sh(lead, line, status=127)
        self.assertEqual(result.stdout, "science\n")
        self.assertNotIn("--allow", result.stderr)
        self.put_on_path(private / "bin", base / "envs/science/bin")
        self.assertEqual(self.sh(lead, line).stdout.count(CANARY), 3)

    def test_a_link_in_a_worktree_leads_nowhere(self):
        target = self.conda().with_name("private")
        write(target / "conda-meta/history", "private\n")
        program(target / "bin/tool")
        self.run_as("ln", "-s", str(target), "env")
        self.env["CONDA_PREFIX"] = str(self.worktree("w") / "env")
        self.put_on_path(self.worktree("w") / "env/bin")
        self.assertFalse(self.shows(target / "conda-meta/history"))
        self.put_on_path(link(self.home / "env", target) / "bin")
        self.assertTrue(self.shows(target / "conda-meta/history"))

    def test_nor_do_the_settings_of_an_environment_that_a_version_manager_links_to(self):
        interpreter = program(self.home / "private/bin/python3")
        self.run_as("-c", f"mkdir env; echo home = {interpreter.parent} > env/pyvenv.cfg")
        self.put_on_path(program(self.home / "manager/shims/tool").parent)
        link(self.home / "manager/versions/shop", self.worktree("w") / "env")
        self.assertFalse(self.shows(interpreter))
        write(self.home / "manager/versions/own/pyvenv.cfg", f"home = {interpreter.parent}\n")
        self.assertTrue(self.shows(interpreter))

    def test_the_main_checkouts_environment_brings_a_bare_interpreter(self):
        top = self.home / "pythons/3.99"
        interpreter = python(top)
        self.commit({".gitignore": ".venv\n"})
        forge = f"mkdir -p .venv/bin && ln -s {interpreter} .venv/bin/python"
        self.run_as("-c", forge)
        self.assertFalse(self.shows(interpreter))
        self.writ("run", "--as", "forger", "-c", forge)
        self.assertFalse(self.shows(interpreter))

        shutil.rmtree(self.repo / ".venv")
        environment(self.repo / ".venv", interpreter)
        result = self.writ("run", "--as", "worker", ".venv/bin/python3")
        self.assertEqual(result.stdout, "standard\n")
        self.assertTrue(self.shows(interpreter))
        self.assert_no_canary(top)
        self.assertTrue(self.shows(top / "lib/python3.99/site-packages/private.py",
                                   "--allow", f"read:{top}"))

        (self.repo / ".venv/bin/python").unlink()
        link(self.repo / ".venv/bin/python", program(self.home / "private/bin/python3.99"))
        self.assertFalse(self.shows(self.home / "private/bin/python3.99"))


class Hidden(ToolchainTest):
    def flags_in(self, text):
        found = re.search(r"--allow .*", text)
        self.assertTrue(found, text)
        return shlex.split(found[0])

    def assert_mended(self, command, output, *given):
        """Fails with advice, and then succeeds with the very flags that were advised."""
        flags = self.flags_in(self.run_as(*given, *command, status=127).stderr)
        result = self.run_as(*given, *flags, *command)
        self.assertEqual((result.stdout, result.stderr), (output, ""))
        return flags

    def test_the_named_flag_works_for_a_command_a_line_and_a_script(self):
        write(self.home / "go/pkg/tool/name", "ran\n")
        self.put_on_path(reader(self.home / "go/bin/go", "pkg/tool/name").parent)
        link(self.home / "go/bin/gofast", "go")
        self.commit({"build.sh": "gofast\n"})
        for command in ("gofast",), ("-c", "true && env A=b gofast"), ("sh", "build.sh"):
            flags = self.assert_mended(command, "ran\n", "--only", "read:**")
            self.assertEqual(flags, ["--allow", "read:@toolchains"])

    def test_a_program_that_is_named_by_its_path(self):
        top = self.home / "it's [a] *"
        tool = environment(top / "env", python(top / "python")) / "bin/python3"
        for command in (str(tool),), ("-c", shlex.quote(str(tool))):
            self.assert_mended(command, "standard\n")

    def test_a_path_that_only_the_shell_knows_is_left_to_a_trace(self):
        program(self.home / "apps/tool", "ran")
        line = "-c", '"$HOME/apps/tool"'
        self.assertIn("--trace", self.run_as(*line, status=127).stderr)
        flags = self.flags_in(self.run_as("--trace", *line, status=127).stderr)
        self.assertEqual(self.run_as(*flags, *line).stdout, "ran\n")

    def test_a_hidden_interpreter_and_doctor(self):
        write(self.home / "shell/lib/name", "ran\n")
        interpreter = reader(self.home / "shell/bin/shell", "lib/name")
        self.put_on_path(write(self.home / "bin/tool", f"#!{interpreter}\n", 0o755).parent)
        flags = self.assert_mended(["tool"], "ran\n")
        checks = {check["name"]: check for check in self.writ_json("doctor")["checks"]}
        self.assertIn(str(self.home / "bin"), checks["toolchains"]["detail"])
        self.assertIn(str(self.home / "bin/tool"), checks["hidden program"]["detail"])
        self.assertEqual(self.flags_in(checks["hidden program"]["remedy"]), flags)

    def test_another_of_that_name_never_runs_in_silence(self):
        self.put_on_path(program(self.home / "uname", "mine").parent)
        self.commit({"build.sh": "uname\n"})
        for command in ("uname",), ("sh", "build.sh"):
            result = self.run_as(*command)
            self.assertEqual(result.stdout, "Linux\n")
            self.assertIn(f"hides {self.home}/uname; inside, `uname` is /", result.stderr)
            result = self.run_as(*self.flags_in(result.stderr), *command)
            self.assertEqual((result.stdout, result.stderr), ("mine\n", ""))

    def test_no_flag_is_named_where_none_would_work(self):
        self.put_on_path(program(self.home / "bin/tool").parent)
        denied = self.run_as("--deny", "read:~/bin", "tool", status=127).stderr
        self.assertIn("a rule holds it back", denied)
        self.assertNotIn("--allow", denied)
        self.assertEqual(self.run_as("mistyped", status=127).stderr,
                         "writ: mistyped: command not found\n")


class OwnSandbox(ToolchainTest):
    def test_a_program_that_needs_a_user_namespace_is_told_why(self):
        result = self.run_as("unshare", "--user", "true", status=1)
        self.assertIn("Operation not permitted", result.stderr)
        self.assertIn("a run may not make user namespaces", result.stderr)

    @unittest.skipUnless(os.access("/usr/bin/chromium", os.X_OK), "Chromium is not installed")
    def test_chromium_runs_with_the_flag_that_is_named(self):
        self.commit({"page.html": "<script>document.write(6 * 7)</script>"})
        browser = ("chromium", "--headless", "--host-resolver-rules=MAP * ~NOTFOUND",
                   "--disable-component-update", "--dump-dom", "page.html")
        failed = self.run_as("--", *browser, status=None)
        self.assertNotEqual(failed.returncode, 0)
        flag = re.search(r"if you pass it: (\S+)", failed.stderr)[1]
        self.assertIn("42", self.run_as("--", *browser, flag).stdout)
