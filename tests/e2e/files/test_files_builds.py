"""Parallel builds under the guard, two at a time: none may fail, whatever the timing."""
import os
import shutil

from files_harness import FilesTest

ROUNDS = int(os.environ.get("WRIT_TEST_ROUNDS", 2))
PARTS = range(8)

# Each program is run as soon as it is written, which fails if the guard still has it open.
MAKEFILE = """
all: $(patsubst %.c,out/%.txt,$(wildcard *.c))
out/%.txt: %.c
\t@mkdir -p out && $(CC) -o out/$*.tmp $< && mv out/$*.tmp out/$* && cp out/$* out/$*.copy
\t@out/$*.copy > $@
"""

GO_TEST = """package p%d
import ("os"; "os/exec"; "testing")
func TestRuns(t *testing.T) {
    for i := 0; i < 20; i++ {
        if err := os.WriteFile("tool", []byte("#!/bin/sh\\n"), 0755); err != nil { t.Fatal(err) }
        if err := exec.Command("./tool").Run(); err != nil { t.Fatal(err) }
        if err := os.Remove("tool"); err != nil { t.Fatal(err) }
    }
}
"""

BUILD_RS = """fn main() {
    let path = std::env::var("OUT_DIR").unwrap() + "/value.rs";
    std::fs::write(path, "pub const VALUE: u8 = 1;").unwrap();
}"""

MAIN_RS = """include!(concat!(env!("OUT_DIR"), "/value.rs"));
fn main() { println!("{}", VALUE) }"""

NODE = """
const fs = require("fs/promises"), { execFile } = require("child_process");
const run = require("util").promisify(execFile);
async function build(n) {
  await fs.mkdir(`out/tmp${n}/lib`, { recursive: true });
  await Promise.all([0, 1, 2, 3].map((i) => fs.writeFile(`out/tmp${n}/lib/${i}.js`, "1")));
  await fs.rename(`out/tmp${n}`, `out/${n}`);
  await fs.symlink("lib/0.js", `out/${n}/main.js`);
  await run("touch", [`out/${n}/done`]);
  await fs.rm(`out/${n}/lib`, { recursive: true });
}
Promise.all([...Array(100).keys()].map(build)).then((all) => console.log(all.length));
"""


class Builds(FilesTest):
    def assert_builds(self, program, files, line, expected):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")
        self.commit({".gitignore": "out\ntarget\nCargo.lock\n", **files})
        token = self.mint("worker")
        script = f"set -e; for round in $(seq {ROUNDS}); do rm -rf out target; {line}; done"
        fronts = [
            self.spawn("writ", "run", "--no-setup", f"--worktree={name}", "-c", script, token=token)
            for name in ("one", "two")
        ]
        for front in fronts:
            result = self.finish(front)
            self.assertEqual((result.stdout, result.stderr), (expected * ROUNDS, ""))

    def test_make(self):
        program = 'int puts(const char *); int main(void) { puts("built"); }'
        sources = {f"{n}.c": program for n in PARTS}
        line = "make -sj8; cat out/*.txt | wc -l"
        self.assert_builds("cc", {"Makefile": MAKEFILE, **sources}, line, f"{len(PARTS)}\n")

    def test_go(self):
        files = {f"p{n}/a_test.go": GO_TEST % n for n in range(3)}
        files["go.mod"] = "module example.com/m\n"
        line = "go test -vet=off -count=1 -p 8 ./... | grep -c ^ok"
        self.assert_builds("go", files, line, "3\n")

    def test_cargo(self):
        files = {"Cargo.toml": '[workspace]\nmembers = ["c0", "c1"]\n'}
        for name in ("c0", "c1"):
            files[f"{name}/Cargo.toml"] = f'[package]\nname = "{name}"\nversion = "0.1.0"\n'
            files[f"{name}/build.rs"] = BUILD_RS
            files[f"{name}/src/main.rs"] = MAIN_RS
        line = "cargo build -qj8 --offline; target/debug/c0; target/debug/c1"
        self.assert_builds("cargo", files, line, "1\n1\n")

    def test_node(self):
        self.assert_builds("node", {"build.js": NODE}, "node build.js", "100\n")

    def test_shells_whose_children_keep_ending(self):
        jobs = "mkdir -p out; for n in $(seq 200); do true & echo x > out/$n; done; wait"
        line = f"sh -ec '{jobs}'; bash -ec '{jobs}'; cat out/* | wc -l"
        self.assert_builds("bash", {}, line, "200\n")
