"""The setup that a Go repository has without one in writ.json, with a stand-in for Go."""
from harness import write
from test_project import ProjectTest

GO = """#!/bin/sh
case "$1 $2" in
"list -m") pwd ;;
"list -e")
    mkdir -p ~/.cache/go-build ~/.npm/_cacache node_modules
    echo setup | tee node_modules/a > ~/.npm/_cacache/a
    cat go.mod > ~/.cache/go-build/entry ;;
"test ") cat ~/.cache/go-build/entry || echo cold ;;
esac
"""
WAITING = "writ: waiting for setup: compiling once for Go's build cache\n"


class WarmUp(ProjectTest):
    FILES = {**ProjectTest.FILES, ".gitignore": "node_modules\n", "go.mod": "one\n"}

    def setUp(self):
        super().setUp()
        self.go = write(self.home / "sdk/bin/go", GO)
        self.go.chmod(0o755)
        self.env["PATH"] = f"{self.go.parent}:{self.env['PATH']}"

    def work(self, name, line="go test 2>/dev/null", *flags):
        done = self.writ("run", "--as", name, "--worktree", name, *flags, "-c", line)
        return done.stdout, done.stderr

    def setups(self):
        return len(list((self.writ_home / "logs").glob("setup-*")))

    def test_workers_share_the_build_cache_and_nothing_else(self):
        self.assertEqual(self.work("a", "mkdir node_modules; echo mine > node_modules/a; "
                                        "echo two > go.mod; git commit -qam x"), ("", ""))
        self.assertEqual(self.work("b", "go test 2>&-", "--ttl", "1m"), ("cold\n", ""))
        self.assertEqual(self.work("a"), ("one\n", WAITING))
        self.assertEqual(self.work("a", "cat node_modules/a; ! cat ~/.npm/_cacache/a")[0], "mine\n")
        self.work("a", "echo evil > ~/.cache/go-build/entry")
        for name in "bc":
            self.assertEqual(self.work(name, "cat ~/.cache/go-build/entry"), ("one\n", ""))
        self.assertEqual(self.setups(), 1)

    def test_it_is_made_anew_for_another_module_file_or_another_go(self):
        self.writ("worktree", "add", "a")
        self.assertEqual(self.work("a"), ("one\n", ""))
        self.commit({"go.mod": "two\n"})
        self.assertEqual([self.work(name) for name in "ab"], [("one\n", ""), ("two\n", WAITING)])
        write(self.go, GO + "# newer\n")
        self.assertEqual(self.work("c"), ("two\n", WAITING))

    def test_a_failure_stops_nobody_and_is_not_repeated(self):
        self.mint("starter")
        policy = self.api("GET", "/v1/policy", self.admin_token())
        self.add_rules({"effect": "deny", "actor": "setup", "action": "exec", "resource": "*"})
        said = self.work("a")
        self.assertEqual(said[0], "cold\n")
        self.assertIn("to try again: writ setup a --again", said[1])
        self.assertEqual([self.work(name) for name in "ab"], [("cold\n", "")] * 2)
        self.api("PUT", "/v1/policy", self.admin_token(), policy)
        self.writ("setup", "a", "--again")
        self.assertEqual(self.work("a"), ("one\n", ""))

    def test_nor_does_one_that_cannot_start(self):
        self.git("worktree", "add", "-q", str(self.worktree("writ-setup")))
        self.assertIn("writ worktree rm writ-setup", self.work("a")[1])
        self.assertEqual(self.work("a"), ("cold\n", ""))
        self.writ("worktree", "add", "b")

    def test_the_repository_supplies_neither_the_go_nor_any_right(self):
        write(self.repo / "bin/go", "#!/bin/sh\n").chmod(0o755)
        self.env["PATH"] = f"{self.repo}/bin:{self.env['PATH']}"
        self.project(True, allow="write:~/shared")
        shared = write(self.home / "shared/list", "")
        write(self.go, GO + "echo $1 >> ~/shared/list; true\n")
        self.writ("worktree", "add", "a")
        self.assertEqual(self.work("a", f"{self.go} test")[0], "one\n")
        self.assertEqual(shared.read_text(), "test\n")

    def test_it_does_not_displace_the_result_of_a_real_setup(self):
        self.project(True, setup={"command": "mkdir -p ~/.cache/go-build; "
                                             "echo real > ~/.cache/go-build/entry"})
        self.assertEqual(self.work("a")[0], "real\n")
        self.writ("trust", "--withdraw")
        self.assertEqual([self.work(name)[0] for name in "ba"], ["one\n", "real\n"])
