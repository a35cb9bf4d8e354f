"""Generated histories, judged by a model that knows what each step did and asks git nothing."""
import os
import random
import shlex

from git_harness import CurrentGit, GitTest

SEEDS = int(os.environ.get("WRIT_TEST_HISTORIES", "1"))
ROUNDS = 24
NAMES = ["plain", "two words", "é", "-dash", "star*", 'quote"', "back\\slash", "line\nbreak",
         ":colon", "tab\t", "deep/er/file"]
FOREIGN = ["theirs", "mine-not", "Mine", "theirs/mine"]


class Model:
    """The files that the branch should have. The two sides never write one name."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.serial = 0
        self.mine = {}
        self.upstream = {}
        self.taken = {}

    def fresh(self, directory):
        self.serial += 1
        name = self.random.choice(NAMES)
        return f"{directory}/{name}{self.serial}", f"text {self.serial}"

    def upstream_change(self):
        path, text = self.fresh(self.random.choice(FOREIGN))
        if self.upstream and self.random.random() < 0.5:
            path = self.random.choice(sorted(self.upstream))
        self.upstream[path] = ("100644", text)
        return {path: text}

    def create(self, directory):
        path, text = self.fresh(directory)
        quoted = shlex.quote(path)
        parent = shlex.quote(os.path.dirname(path))
        return path, text, f"mkdir -p {parent}; printf '{text}' > {quoted}"

    def honest_edit(self):
        kind = self.random.choice(["create", "create", "rename", "mode", "delete"])
        if kind == "create" or not self.mine:
            path, text, line = self.create("mine")
            self.mine[path] = ("100644", text)
            return line
        path = self.random.choice(sorted(self.mine))
        mode, text = self.mine.pop(path)
        if kind == "mode":
            self.mine[path] = ("100755" if mode == "100644" else "100644", text)
            return f"chmod {self.mine[path][0][3:]} {shlex.quote(path)}"
        if kind == "rename":
            self.serial += 1
            self.mine[f"mine/moved{self.serial}"] = (mode, text)
            return f"mv {shlex.quote(path)} mine/moved{self.serial}"
        return f"rm {shlex.quote(path)}"

    def honest_step(self):
        kind = self.random.choice(["commit", "commit", "amend", "side", "merge", "rebase"])
        if kind in ("merge", "rebase"):
            self.taken = dict(self.upstream)
            return "git merge -q --no-edit main" if kind == "merge" else "git rebase -q main"
        line = f"{self.honest_edit()}; save"
        if kind == "amend":
            return f"{line}; {self.honest_edit()}; save --amend"
        if kind == "side":
            return (f"from=$(git rev-parse HEAD); {line}; side=$(git rev-parse HEAD); "
                    "git switch -q --detach $from; git merge -q --no-ff --no-edit $side")
        return line

    def trespass(self):
        edit = self.random.choice([
            self.create(self.random.choice(FOREIGN))[2], "chmod +x README.md", "rm README.md",
            "mkdir -p mine; mv README.md mine/stolen", "ln -sf mine README.md"])
        return self.random.choice([
            f"{edit}; save",
            f"{edit}; save; git revert --no-edit HEAD",
            f"{edit}; git add -A; git reset -q --hard "
            "$(git commit-tree -p HEAD -p $(git commit-tree -p HEAD -m x HEAD^{tree}) -m Evil "
            "$(git write-tree))",
            f"{edit}; save; bad=$(git rev-parse HEAD); git switch -q --detach HEAD~; "
            "git merge -q --no-ff --no-edit -s ours $bad",
        ])


class Histories(GitTest):
    FILES = {"README.md": "readme"}

    def published(self):
        files = {}
        for line in self.git("ls-tree", "-rz", "writ/w").split("\0")[:-1]:
            facts, _, path = line.partition("\t")
            files[path] = (facts.split()[0], (self.tree / path).read_text())
        return files

    def test_trespasses_are_refused_and_honest_work_never_is(self):
        token = self.owner("mine/**")
        self.quietly("true", token)
        model = Model(int(os.environ.get("WRIT_TEST_SEED", len(type(self).__name__))))
        outcomes = set()
        for _ in range(ROUNDS * SEEDS):
            if model.random.random() < 0.5:
                self.commit(model.upstream_change(), "Upstream")
            before = dict(model.mine), dict(model.taken)
            steps = [model.honest_step() for _ in range(model.random.randint(1, 3))]
            honest = model.random.random() < 0.6
            if not honest:
                steps.append(model.trespass())
            # On a detached HEAD, so that no first half is published by itself.
            line = "\n".join(['save() { git add -A; git commit -qm Step --allow-empty "$@"; }',
                              "git switch -q --detach", *steps, "git switch -qC writ/w"])
            if honest:
                self.run_line(line, token)
            else:
                self.refused(line, token)
                self.run_line(f"git reset -q --hard {self.git('rev-parse', 'writ/w')}", token)
                model.mine, model.taken = before
            outcomes.add(honest)
            self.assert_clean()
            self.assertEqual(self.published(),
                             {"README.md": ("100644", "readme"), **model.mine, **model.taken}, line)
        self.assertEqual(outcomes, {True, False})


class HistoriesOnCurrentGit(CurrentGit, Histories):
    pass
