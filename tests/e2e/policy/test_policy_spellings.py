"""Rights that could be read in two ways, or that cannot do what they seem to."""
import json
import unicodedata

from harness import WritTest, write


def deny(action, resource):
    return dict(effect="deny", actor="*", action=action, resource=resource)


class Denies(WritTest):
    def assert_hides(self, pattern, hidden, shown):
        for name in *hidden, shown:
            write(self.repo / name, "content\n")
        plain = self.mint("plain")
        for name in hidden:
            self.sh(plain, f"grep content '{name}'")
        tokens = [self.mint("own", "--deny", f"read:{pattern}")]
        self.writ("policy", "add", "deny", f"read:{pattern}", "--actor", "plain")
        for token in *tokens, plain:
            self.sh(token, f"grep content '{shown}'")
            for name in hidden:
                self.sh(token, f"! grep content '{name}'")

    def test_braces(self):
        self.assert_hides("**/*.{one,two}", ["a/b.one", "c.two", "d.{one,two}"], "e.three")

    def test_classes(self):
        self.assert_hides("app/[ab]", ["app/a", "app/[ab]/page"], "app/c")

    def test_unicode_forms(self):
        composed, decomposed = (unicodedata.normalize(form, "résumé") for form in ("NFC", "NFD"))
        self.assert_hides(f"{composed}/{decomposed}",
                          [f"{decomposed}/{composed}", f"{composed}/{composed}"], "resume/resume")

    def test_branches(self):
        token = self.mint("web", "--allow", "branch:*", "--deny", "branch:{dev,release}")
        self.writ("check", "branch", "release", token=token, status=1)
        self.writ("check", "branch", "topic", token=token)

    def test_a_resource_that_repeats_its_action_is_refused_with_the_right_spelling(self):
        policy = self.writ_json("policy", "show")
        policy["rules"].append(deny("exec", "exec:git push *"))
        path = write(self.scratch / "policy.json", json.dumps(policy))
        for command in (("policy", "apply", path),
                        ("policy", "add", "deny", "exec", "exec:git push *"),
                        ("token", "mint", "web", "--deny", "exec:exec:git push *")):
            self.assertIn('"resource": "git push *"', self.writ(*command, status=2).stderr)
        self.assertEqual(self.writ_json("policy", "show")["version"], 1)


class Allows(WritTest):
    def warning(self, right, *flags, **options):
        return self.writ("token", "mint", "web", "--allow", right, *flags, **options).stderr

    def test_braces_and_brackets_in_an_allow_are_said_to_be_literal(self):
        self.assertIn("those very braces", self.warning("write:{a,b}"))
        self.assertIn("commit:[id]", self.warning("net:a.test", "--own", "[id]"))
        self.assertEqual(self.warning(r"write:app/\[id]"), "")
        added = self.writ("policy", "add", "allow", "db.query:{a,b}")
        self.assertIn("those very braces", added.stderr)
        self.assertIn("those very braces", self.writ("policy", "lint").stderr)

    def test_an_allow_that_a_deny_covers_says_so(self):
        for right in "read:~/.ssh/id_rsa", f"write:{self.home}/.aws", "branch:main":
            self.assertRegex(self.warning(right), "gives nothing.*rule .* of policy version 1")
        self.assertIn("only reading", self.warning("write:~/.bashrc"))
        for right in "read:~", "read:~/.bashrc", "write:.claude", "branch:*":
            self.assertEqual(self.warning(right), "")
        lead = self.mint("lead", "--allow", "delegate:*", "--deny", "read:a")
        self.assertIn("(lead) denies read:a", self.warning("read:a/b", token=lead))
        self.writ("policy", "remove", "deny", "read:~/.ssh", "--repo", ".")
        self.assertEqual(self.warning("read:~/.ssh/id_rsa"), "")

    def test_a_path_that_no_right_reaches_says_why(self):
        self.git("worktree", "add", "-q", self.scratch / "linked")
        (self.scratch / "state").symlink_to(self.writ_home)
        for right, flags, words in [
                ("write:/dev/**", (), "/dev of its own; name a device"),
                ("write:/dev/pts/0", (), "/dev of its own"),
                ("read:/dev/kvm", (), "by write:/dev/kvm"),
                ("read:/proc/*/status", (), "/proc of its own"),
                (f"read:{self.scratch}/state/logs", (), "$WRIT_HOME"),
                ("write:.git/config", (), "private git directory"),
                (f"write:{self.repo}/.git", (), "private git directory"),
                (f"read:{self.scratch}/linked/src", (), "another worktree"),
                (f"read:{self.repo}.worktrees/later", ("--worktree", "api"), "another worktree"),
                (f"read:{self.repo}/node_modules", ("--worktree", "api"), "main checkout")]:
            self.assertIn(words, self.warning(right, *flags), right)
        from_linked = self.warning(f"read:{self.repo}", cwd=self.scratch / "linked")
        self.assertIn("main checkout", from_linked)
        for right in "write:/dev/null", "read:/**", f"read:{self.scratch}", f"read:{self.repo}/src":
            self.assertEqual(self.warning(right), "", right)
        self.assertEqual(self.warning(f"read:{self.scratch}/linked", "--worktree", "linked"), "")

    def test_a_grant_warns_as_a_mint_does(self):
        minted = self.writ_json("token", "mint", "web")
        self.assertNotIn("warnings", minted)
        granted = self.writ_json("token", "grant", minted["id"], "read:~/.ssh", "read:/dev/sda")
        self.assertEqual(len(granted["warnings"]), 2)
