"""What the server decides on personal and obeyed files, from what the asker knows of them."""
from api_harness import ApiTest


class FileRules(ApiTest):
    def decides(self, token, action, resource, **known):
        return self.post("/v1/check", token, action=action, resource=resource, **known)["decision"]

    def test_a_file_is_personal_and_obeyed_unless_the_asker_knows_better(self):
        token = self.token()
        for _ in "asked", "recalled":
            self.assertEqual(self.decides(token, "read", "a/.env"), "deny")
            self.assertEqual(self.decides(token, "read", "a/.env", personal=False), "allow")
            self.assertEqual(self.decides(token, "read", "a/.env", personal=True), "deny")
            self.assertEqual(self.decides(token, "write", "a/.envrc", personal=False), "deny")
            self.assertEqual(self.decides(token, "write", "a/.envrc", obeyed=False), "deny")
            self.assertEqual(
                self.decides(token, "write", "a/.envrc", personal=False, obeyed=False), "allow")

    def test_a_plain_deny_covers_every_file(self):
        token = self.token(deny=["read:**/.env", "write:.vscode"])
        self.assertEqual(self.decides(token, "read", ".env", personal=False), "deny")
        self.assertEqual(self.decides(token, "write", ".vscode/a", obeyed=False), "deny")

    def test_the_grant_says_which_rules_are_for_personal_files(self):
        layers = self.admit(self.token())["grant"]["layers"]
        self.assertEqual([rule["set"] for rule in layers[-1]["rules"] if "files" in rule],
                         ["@secret-files"])

    def test_redirects_are_left_to_the_file_guard_unless_they_are_plainly_denied(self):
        token = self.token(deny=["write:kept"], ask=["write:asked"])
        for line in "echo X > .env", "echo > .vscode/new.json", "echo > asked":
            self.admit(token, shell=line)
            self.admit(token, 403, shell=line, backend="none")
            self.assertNotEqual(self.decides(token, "exec", line), "allow")
        self.admit(token, 403, shell="echo > kept")

    def test_a_path_is_placed_in_the_root_that_the_asker_names(self):
        token, root = self.token(worktree="side", deny=["write:kept"]), "/elsewhere/side"
        self.assertEqual(self.decides(token, "write", f"{root}/a"), "deny")
        self.assertEqual(self.decides(token, "write", f"{root}/a", root=root), "allow")
        self.assertEqual(self.decides(token, "write", f"{root}/kept", root=root), "deny")
        self.assertEqual(self.decides(token, "exec", f"echo > {root}/a", root=root), "allow")
        self.assertEqual(self.decides(token, "exec", "echo > kept", root=root), "deny")

    def test_a_named_root_needs_its_worktree_right(self):
        token = self.token(worktree="side")
        self.assertEqual(self.decides(token, "write", "a", root="/srv/project"), "deny")
        self.assertEqual(self.decides(token, "write", "a", root="/moved"), "deny")
        self.assertEqual(self.decides(token, "write", "a", root="/moved", worktree="side"), "allow")
        self.post("/v1/check", token, 400, action="write", resource="a", root="moved")
