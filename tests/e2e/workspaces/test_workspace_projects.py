"""Small projects of each kind, set up in the main checkout as their developers would."""
import json
import shutil
import zipfile

from agents_harness import NODE_MODULES
from files_harness import FilesTest, OnLandlock
from harness import write
from workspace_harness import PACKAGES, contents


class Project(FilesTest):
    """Each project prints the sum of its own value, 1, and a dependency's, 40."""

    def need(self, *programs):
        for program in programs:
            if not shutil.which(program, path=self.env["PATH"]):
                self.skipTest(f"{program} is not installed")

    def outside(self, line, **options):
        return self.execute("sh", "-ec", line, **options).stdout

    def inside(self, name, line):
        token = self.mint(name, "--worktree", name, "--allow", f"sandbox:{self.BACKEND}")
        return self.sh(token, f"set -e; {line}", "--backend", self.BACKEND).stdout

    def assert_ready(self, line, source, *caches):
        """One worker's edit is its alone, and nothing of the user's changes."""
        self.assertEqual(self.outside(line), "41\n")
        places = [self.repo, *(self.home / cache for cache in caches)]
        before = [contents(place) for place in places]
        self.assertEqual(self.inside("editor", f"sed -i s/1/22/ {source}; {line}"), "62\n")
        self.assertEqual(self.inside("w", line), "41\n")
        self.assertEqual([contents(place) for place in places], before)

    def pack_dependency(self):
        """An npm package, large enough for an overlay."""
        files = {**PACKAGES, "index.js": "module.exports = 40",
                 "run.js": "#!/usr/bin/env node\nconsole.log(require(process.cwd() + '/main.js'))",
                 "package.json": '{"name": "dep", "version": "1.0.0", "bin": "run.js"}'}
        for name, text in files.items():
            write(self.scratch / "package" / name, text)
        self.outside(f"tar czf {self.repo}/dep.tgz -C {self.scratch} package")
        self.git("add", "dep.tgz")


class Python(Project):
    def test_a_virtual_environment_with_an_editable_install(self):
        self.commit({"src/shop/__init__.py": "VALUE = 1", ".gitignore": ".venv\n__pycache__\n"})
        self.outside("python3 -m venv --without-pip .venv")
        (packages,) = self.repo.glob(".venv/lib/python*/site-packages")
        files = {**PACKAGES, "dep.py": "VALUE = 40", "shop.pth": f"{self.repo}/src"}
        for name, text in files.items():
            write(packages / name, text)
        write(self.repo / ".venv/bin/check", f"#!{self.repo}/.venv/bin/python\n"
              "import dep, shop; print(dep.VALUE + shop.VALUE)\n", 0o755)
        self.env.update(PATH=f"{self.repo}/.venv/bin:{self.env['PATH']}",
                        VIRTUAL_ENV=f"{self.repo}/.venv")
        self.assert_ready("check", "src/shop/__init__.py")


class PythonOnLandlock(OnLandlock, Python):
    pass


class Projects(Project):
    def test_pip_installs_into_an_environment_of_any_name(self):
        self.commit({"value.py": "VALUE = 1", ".gitignore": "env\n__pycache__\n"})
        if self.execute("python3", "-m", "venv", "env", status=None).returncode:
            self.skipTest("python3-venv is not installed")
        for version in (40, 50):
            with zipfile.ZipFile(self.repo / f"dep-{version}-py3-none-any.whl", "w") as wheel:
                record = f"dep-{version}.dist-info"
                wheel.writestr("dep/__init__.py", f"VALUE = {version}")
                wheel.writestr(f"{record}/METADATA", f"Name: dep\nVersion: {version}\n")
                wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
                wheel.writestr(f"{record}/RECORD", "dep/__init__.py,,\n")
        self.outside("git add *.whl; git commit -qm Wheels; env/bin/pip -q install --no-index *40*")
        line = "env/bin/python -c 'import dep, value; print(dep.VALUE + value.VALUE)'"
        upgrade = "env/bin/pip -q install --no-index dep-50*"
        self.assertEqual(self.inside("upgrader", f"{upgrade}; {line}"), "51\n")
        self.assert_ready(line, "value.py")

    def test_an_environment_under_the_home_as_conda_has_it(self):
        self.commit({"src/shop.py": "VALUE = 1", ".gitignore": "__pycache__\n"})
        prefix = self.home / "miniforge/envs/shop"
        self.outside(f"python3 -m venv --without-pip {prefix}")
        write(prefix / "conda-meta/history", "")
        (packages,) = prefix.glob("lib/python*/site-packages")
        write(packages / "dep.py", "VALUE = 40")
        write(packages / "shop.pth", f"{self.repo}/src")
        self.env.update(PATH=f"{prefix}/bin:{self.env['PATH']}", CONDA_PREFIX=str(prefix))
        self.assert_ready("python3 -c 'import dep, shop; print(dep.VALUE + shop.VALUE)'",
                          "src/shop.py", "miniforge")

    def test_npm(self):
        self.need("npm")
        self.pack_dependency()
        package = {"scripts": {"test": "dep"}, "dependencies": {"dep": "file:dep.tgz"}}
        self.commit({"package.json": json.dumps(package), ".gitignore": "node_modules\n",
                     "main.js": "module.exports = require('dep') + 1",
                     ".npmrc": "offline=true\naudit=false\nloglevel=silent\n"})
        self.outside("npm install; git add package-lock.json; git commit -qm Lock")
        self.assert_ready("npm test", "main.js", ".npm/_cacache")
        self.assertEqual(self.inside("w", "npm ci; npm test"), "41\n")
        self.assertEqual(self.inside("editor", "npm remove dep; ls node_modules"), "")

    def test_a_pnpm_monorepo(self):
        self.env["PATH"] += f":{NODE_MODULES}/.bin"
        self.need("pnpm")
        self.pack_dependency()
        app = {"name": "app", "dependencies": {"dep": "file:../dep.tgz", "lib": "workspace:*"}}
        self.commit({"pnpm-workspace.yaml": "packages: [app, lib]", "package.json": "{}",
                     ".gitignore": "node_modules\n", "app/package.json": json.dumps(app),
                     "app/main.js": "module.exports = require('dep') + require('lib')",
                     "lib/package.json": '{"name": "lib"}', "lib/index.js": "module.exports = 1"})
        install = f"node {NODE_MODULES}/pnpm/bin/pnpm.cjs install --offline --silent"
        self.outside(f"{install}; git add pnpm-lock.yaml; git commit -qm Lock")
        line = "cd app; node_modules/.bin/dep"
        self.assert_ready(line, "lib/index.js", ".local/share/pnpm")
        token = self.worker("--allow", f"read:{NODE_MODULES}/pnpm")
        self.assertEqual(self.sh(token, f"{install} && git status -s && {line}").stdout, "41\n")

    def test_cargo_with_a_shared_target(self):
        self.need("cargo")
        crate = '[package]\nname = "%s"\nversion = "0.1.0"\n'
        self.commit({"Cargo.toml": crate % "shop" + '[dependencies]\ndep = "0.1"\n',
                     "src/main.rs": 'fn main() { println!("{}", dep::VALUE + 1) }',
                     ".cargo/config.toml": '[source]\ncrates-io.replace-with = "here"\n'
                                           'here.directory = "vendor"\n',
                     ".gitignore": "target\nvendor\nCargo.lock\n",
                     "writ.json": '{"share": ["target"]}'})
        write(self.repo / "vendor/dep/Cargo.toml", crate % "dep")
        write(self.repo / "vendor/dep/src/lib.rs", "pub const VALUE: u8 = 40;")
        write(self.repo / "vendor/dep/.cargo-checksum.json", '{"files": {}}')
        self.writ("trust", "--yes")
        self.assert_ready("cargo run -q --offline", "src/main.rs")

    def test_go_with_the_module_cache(self):
        self.need("go")
        proxy = self.scratch / "proxy/example.com/dep/@v"
        write(proxy / "v1.0.0.mod", "module example.com/dep\n")
        write(proxy / "v1.0.0.info", '{"Version": "v1.0.0"}')
        with zipfile.ZipFile(proxy / "v1.0.0.zip", "w") as module:
            module.writestr("example.com/dep@v1.0.0/dep.go", "package dep\nconst Value = 40\n")
        self.commit({"go.mod": "module example.com/shop\ngo 1.19\nrequire example.com/dep v1.0.0\n",
                     "main.go": 'package main\nimport "example.com/dep"\n'
                                "func main() { println(dep.Value + 1) }\n"})
        self.outside(f"GOPROXY=file://{self.scratch}/proxy GONOSUMDB=example.com "
                     "GOFLAGS=-modcacherw go mod tidy; git add -A; git commit -qm Sums")
        self.assert_ready("go run . 2>&1", "main.go", "go/pkg/mod")

    def test_c_with_a_submodule(self):
        dependency = self.make_repo(self.scratch / "dep")
        self.commit({"dep.h": "#define VALUE 40\n"}, cwd=dependency)
        self.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", dependency, "dep")
        self.commit({"main.c": '#include <stdio.h>\n#include "dep/dep.h"\n'
                               'int main(void) { printf("%d\\n", VALUE + 1); }\n',
                     ".gitignore": "main\n"})
        shutil.rmtree(dependency)
        self.assert_ready("make -s main; ./main", "main.c")

    def test_java_with_mavens_repository(self):
        self.need("javac")
        jars = self.home / ".m2/repository/dep"
        source = write(self.scratch / "Dep.java",
                       "public class Dep { public static int value = 40; }")
        self.outside(f"javac -d {jars} {source}")
        self.commit({"Main.java": "class Main { public static void main(String[] none) "
                                  "{ System.out.println(Dep.value + 1); } }"})
        self.assert_ready("java -cp ~/.m2/repository/dep Main.java", "Main.java", ".m2")
