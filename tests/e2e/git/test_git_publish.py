"""What is published, what is refused, and what survives a crash."""
import itertools
import re

from git_harness import CurrentGit, GitTest, change
from harness import write

# Commits a tree with one more entry, which git's own commands would not let through.
CRAFT = """
    entry=$(printf '%s %s\\0' {mode} '{name}' | od -An -v -tx1 | tr -d ' \\n')$({target})
    tree=$(python3 -c "import sys; sys.stdout.buffer.write(bytes.fromhex('$entry'))" |
           git hash-object -w -t tree --literally --stdin)
    git update-ref HEAD $(git commit-tree -p HEAD -m Crafted $tree)
"""


class Publish(GitTest):
    def setUp(self):
        super().setUp()
        self.quietly("true")

    def test_a_file_that_was_moved_aside_is_never_read_or_published(self):
        aside = "src/writ-aside-0123456789abcdef-.env.denied"
        write(self.tree / aside, "KEY=1\n")
        self.run_line(f"! cat {aside} 2>&-; echo new > new; git add -A; git commit -qm All")
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/w"), "new")
        plant = f"git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:new),{aside}"
        self.assertIn("moved aside", self.refused(f"{plant}; git commit -qm Plant"))

    def test_a_refusal_names_the_fault_and_its_advice_works(self):
        token = self.owner("src/api/**")
        odd = "src/web/it's *.js"
        message = self.refused(f"{change(odd, 'Bad')}; {change('src/api/api.c', 'Good')}", token)
        bad = self.run_line("git rev-parse HEAD~", token)
        self.assertIn(f"{bad[:12]} changes {odd}", message)
        self.execute("git", "cat-file", "-e", bad, status=1)
        self.run_line(re.search("git reset --soft .*", message)[0] + " -qm Mended", token)
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/w"), "src/api/api.c")
        self.assertEqual((self.tree / odd).read_text(), "Bad\n")

    def test_refused_work_is_published_under_wider_rights(self):
        self.refused(change("README.md", "Wide"), self.owner("src/api/**"))
        self.run_line("true")
        self.assertEqual(self.subjects(), ["Wide"])

    def test_histories_that_hide_a_change_are_refused(self):
        self.run_line(change("src/web/web.js", "Earlier"))
        self.commit({"README.md": "upstream\n"})
        token = self.owner("src/api/**")
        lines = {
            "undone later": f"{change('README.md', 'Bad')}; git revert --no-edit HEAD",
            "renamed in": "git mv README.md src/api/; git commit -qm Bad",
            "a mode": "chmod +x README.md; git commit -qam Bad",
            "in a merge": "git merge -q --no-commit main; touch x; git add x; git commit -qm Bad",
            "the base discarded": "git merge -q -s ours --no-edit main",
            "a commit dropped": "git reset -q --hard HEAD~",
            "a false base": f"git switch -q main; {change('x', 'Bad')}; git switch -q writ/w; "
                            "git merge -q --no-edit main",
            "a replacement": f"{change('x', 'Bad')}; git replace HEAD HEAD~",
        }
        tip = self.git("rev-parse", "writ/w")
        for name, line in lines.items():
            with self.subTest(name):
                # On a detached HEAD, so that no first half is published by itself.
                self.refused(f"git reset -q --hard {tip}; git switch -q --detach; "
                             f"{line.replace('switch -q writ/w', f'switch -q --detach {tip}')}; "
                             "git switch -qC writ/w", token)

    def test_one_of_two_merged_branches_cannot_be_dropped(self):
        """Merging such a tip would take that branch's work out of the base, or out of writ/w."""
        token = self.mint("owner", "--worktree", "w", "--only", "commit:src/api/**",
                          "--allow", "branch:fix/*")
        for name in "one", "two":
            self.git("switch", "-qc", name, "main")
            self.commit({name: "theirs\n"})
        self.git("switch", "-q", "main")
        self.git("branch", "start")
        self.git("merge", "-q", "--no-ff", "--no-edit", "one", "two")

        def join(first, second, branch, how="-s ours"):
            return (f"git switch -q --detach {first}; git merge -q --no-edit {how} {second}; "
                    f"git switch -qC {branch}")
        for order in ("one", "two"), ("two", "one"):
            self.assertIn(f"changes {order[1]}", self.refused(join(*order, "writ/w"), token))
        self.run_line(join("one", "two", "writ/w", ""), token)

        self.git("reset", "-q", "--hard", "start")
        self.run_line(f"{join('one', 'two', 'fix/1')}; {join('two', 'one', 'fix/2')}; "
                      f"{join('two', 'one', 'fix/both', '')}", token)
        self.assertEqual(self.git("branch", "--list", "fix/*").split(), ["fix/both"])

    def test_the_bases_files_cannot_be_passed_off_as_the_branchs_own(self):
        """A merge would bring them back after the base has removed them, or undo the base."""
        self.commit({"mistake": "theirs\n"})
        token = self.owner("src/api/**")
        self.run_line("git merge -q main", token)
        move = "git update-ref HEAD $(git commit-tree -m Moved %s)"
        for parents in "-p main^", "":
            self.assertIn("changes mistake", self.refused(move % f"{parents} main^{{tree}}", token))

        self.run_line(move % "main^^{tree}")
        self.assertIn("changes mistake", self.refused(move % "-p HEAD -p main HEAD^{tree}", token))
        self.run_line("true")

    def test_unsafe_trees_are_refused(self):
        blob, tree = "git rev-parse HEAD:README.md", "git rev-parse HEAD:src"
        tip = self.git("rev-parse", "writ/w")

        def craft(mode, name, target):
            return f"git update-ref HEAD {tip}" + CRAFT.format(mode=mode, name=name, target=target)

        for case in (("40000", ".git", tree), ("40000", ".GiT", tree), ("40000", "..", tree),
                     ("100644", "a/b", blob), ("120000", ".gitmodules", blob),
                     ("100644", "missing", "echo " + "1" * 40)):
            with self.subTest(case):
                self.assertIn("unsafe", self.refused(craft(*case)))
        self.refused("git tag -am x x; git rev-parse x > $(git rev-parse --git-path "
                     "refs/heads/writ/w)")
        self.run_line(f"echo {tip} > $(git rev-parse --git-path refs/heads/writ/w); "
                      + craft("40000", "fine", tree))
        self.assertEqual(self.subjects(), ["Crafted"])

    def test_what_the_host_would_obey_is_refused(self):
        plant = ("git update-index --add --cacheinfo 100755,$(git rev-parse HEAD:README.md),{}; "
                 "git commit -qm Planted")
        self.git("config", "core.hooksPath", "tools/hooks")
        self.git("config", "include.path", "../shared.inc")
        for path in "tools/hooks/pre-commit", "tools", "shared.inc":
            self.assertIn("obey", self.refused(f"git reset -q main; {plant.format(path)}"))
        nested = "git init -q sub; git -C sub commit -q --allow-empty -m x; git add -f sub 2>&1"
        self.assertIn("obey", self.refused(f"git reset -q main; {nested}; git commit -qm Link"))
        self.run_line(f"rm -rf sub/.git; {plant.format('tools/other')}")
        self.assertEqual(self.subjects(), ["Planted", "Link"])

    def test_large_publishes_are_packed_and_small_ones_are_not(self):
        self.run_line(change("a", "Small"))
        self.assertEqual(list(self.repo.glob(".git/objects/pack/*")), [])
        self.run_line("for n in $(seq 200); do echo $n > f$n; done; git add -A; git commit -qm Big")
        self.assertEqual(len(list(self.repo.glob(".git/objects/pack/*.pack"))), 1)
        self.assertEqual(list(self.repo.glob(".git/objects/pack/*.keep")), [])
        self.assert_sound()

    def test_a_pack_is_checked_by_a_git_that_may_store_all_of_it(self):
        limit = self.scratch / "limit"
        env = self.wrap_git(f'[ "$1" = index-pack ] && ulimit -f > {limit}')
        self.sh(self.token, "head -c 99999 /dev/urandom > a; git add a; git commit -qm A", env=env)
        self.assertEqual(self.subjects(), ["A"])
        self.assertGreaterEqual(int(limit.read_text()) * 512, 2 << 30)
        self.assert_sound()

    def test_changes_are_checked_if_git_passes_over_the_commit(self):
        env = self.wrap_git('[ "$1 $2 $3 $4" = "diff-tree --stdin -r --raw" ] && exit')
        self.sh(self.token, change("src/api/api.c", "Api"), env=env)
        self.assert_clean()
        self.sh(self.owner("src/api/**"), "echo w >> src/web/web.js; "
                "git -c core.hooksPath=/dev/null commit -qam Web", env=env, status=123)
        self.assertEqual(self.subjects(), ["Api"])

    def test_no_merge_driver_runs_when_a_merge_is_checked(self):
        canary = self.scratch / "canary"
        self.git("config", "merge.mine.driver", f"touch {canary}; true")
        self.commit({".gitattributes": "* merge=mine\n"})
        self.run_line(f"git merge -q main; {change('README.md', 'Mine')}")
        self.commit({"README.md": "theirs\n"})
        self.run_line("git merge -q --no-edit main")
        self.assertEqual(self.git("rev-parse", "writ/w^2"), self.git("rev-parse", "main"))
        self.assertFalse(canary.exists())
        self.git("merge-tree", "--write-tree", "writ/w^", "main")
        self.assertTrue(canary.exists())

    def test_main_is_not_published(self):
        self.assertIn("main", self.refused(change("a", "A"), self.mint("anywhere")))

    def test_a_revoked_runs_work_is_published_by_the_next(self):
        shell = self.begin()
        # The lock is one that a killed git would leave.
        self.say(shell, f"git switch -q --detach; {change('a', 'Kept')}; "
                        "touch $(git rev-parse --git-path index.lock)")
        self.writ("token", "revoke", "--actor", "worker")
        self.finish(shell, status=124)
        self.assertEqual(self.subjects(), [])
        self.run_line("git switch -qC writ/w", self.mint("next", "--worktree", "w"))
        self.assertEqual(self.subjects(), ["Kept"])

    def test_a_locked_real_index_is_caught_up_later(self):
        lock = write(self.repo / ".git/worktrees/w/index.lock", "")
        self.assertIn("index.lock", self.sh(self.token, change("a", "A")).stderr)
        self.assertEqual(self.subjects(), ["A"])
        lock.unlink()
        self.assertEqual(self.quietly("git status -s"), "")
        self.assert_clean()

    def test_objects_that_a_gc_takes_on_their_way_in_are_stored_again(self):
        lost = self.scratch / "lost"
        env = self.wrap_git(f'case "$*" in *unpack-objects*|*--keep*) echo >> {lost}\n'
                            f"[ $(wc -l < {lost}) = 3 ] || exit 128;; esac")
        self.sh(self.token, change("a", "A"), env=env)
        self.assertEqual((self.subjects(), lost.read_text()), (["A"], "\n" * 3))
        self.sh(self.token, change("b", "B"), env=env, status=123)
        self.run_line("true")
        self.assertEqual(self.subjects(), ["B", "A"])
        self.assert_sound()

    def killers(self):
        """Environments that kill the executor at its first git, its second... until it survives."""
        counter = self.scratch / "counter"
        for ending in "exit 1", ":":  # before the step, and with it still to finish
            env = self.wrap_git(f"n=$(($(cat {counter}) - 1)); echo $n > {counter}\n"
                                f"if [ $n = 0 ]; then kill -9 $PPID; {ending}; fi")
            for step in itertools.count(1):
                write(counter, f"{step}\n")
                yield env
                if int(counter.read_text()) > 0:
                    break
            self.assertGreater(step, 2)

    def test_killing_the_executor_while_it_makes_a_worktree(self):
        token = self.mint("anywhere")
        for number, env in enumerate(self.killers()):
            self.sh(token, "true", "--worktree", f"n{number}", env=env, status=None)
            result = self.sh(token, "git status -sb; cat README.md", "--worktree", f"n{number}")
            self.assertEqual(result.stdout + result.stderr, f"## writ/n{number}\nreadme\n")
        self.assertNotIn("locked", self.git("worktree", "list"))

    def test_killing_the_executor_at_each_step_loses_nothing(self):
        expected = []
        for env in self.killers():
            expected.insert(0, f"C{len(expected)}")
            self.sh(self.token, change("a", expected[0]), env=env, status=None)
            self.assertEqual(self.run_line("exec 2>&1; git status -s"), "")
            self.assertEqual(self.subjects(), expected)
            self.assert_clean()
        self.assertEqual(list(self.repo.glob(".git/objects/pack/*.keep")), [])
        self.assert_sound()


class PublishOnCurrentGit(CurrentGit, Publish):
    pass
