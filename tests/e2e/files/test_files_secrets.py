"""Whose a file is: the user's secrets are hidden, and fixtures and a worker's own are not."""
from files_harness import FilesTest, OnBubblewrap, OnLandlock
from harness import UNCHECKED, unread, write

SECRETS = (".env", ".env.staging", ".npmrc", "id_rsa", "k.pem", "infra/terraform.tfstate", ".envrc")


class Secrets(FilesTest):
    def assert_readable(self, token, readable, hidden):
        lines = [f"cat {name}" for name in (*readable, *hidden)]
        self.assertEqual(self.succeeding(token, lines), lines[: len(readable)])

    def test_the_users_own_are_hidden_and_never_change(self):
        self.plant(dict.fromkeys(SECRETS, "canary"))
        self.assert_held(self.worker(), *(
            f"{verb} {name}" for verb in ("cat", "echo x >>", "chmod 600", "rm") for name in SECRETS
        ))

    def test_a_tools_config_is_hidden_if_it_holds_a_password(self):
        config = write(self.home / ".nvm/versions/node/v22/etc/npmrc", "fund=false\n")
        token = self.worker("--allow", "read:~/.nvm")
        self.assertEqual(self.sh(token, f"cat {config}").stdout, "fund=false\n")
        write(config, "//example.com/:_authToken=canary\n")
        self.assertNotIn("canary", self.sh(token, f"cat {config}; true").stdout)

    def test_fixtures_dependencies_and_environments_are_as_outside(self):
        self.commit({"tests/.env": "fixture", ".gitignore": "node_modules\n/.env\n"})
        files = ("node_modules/p/.env", "node_modules/p/k.pem", ".env/pyvenv.cfg", ".env/ca.pem")
        self.plant(dict.fromkeys(files, "text"))
        token = self.worker()
        self.assert_readable(token, ("tests/.env", *files), ())
        self.sh(token, "mv tests checks && cat checks/.env && rm -r node_modules .env")
        self.assert_readable(token, ["checks/.env"], ())

    def test_a_folder_is_a_dependency_only_beside_its_tools_file(self):
        self.commit({".gitignore": "deps\n", "app/mix.exs": "", "backend/app.py": ""})
        self.plant({"deps/mine/.env": "canary", "app/deps/p/.env": "text",
                    "backend/pyvenv.cfg": "", "backend/.env": "canary"})
        self.assert_readable(self.worker(), ["app/deps/p/.env"], ("deps/mine/.env", "backend/.env"))

    def test_an_allow_of_a_secret_says_what_it_lacks(self):
        warning = self.writ("token", "mint", "worker", "--allow", "read:.env").stderr
        self.assertIn("gives nothing for a personal file", warning)
        self.assertEqual(self.writ("token", "mint", "worker", "--allow", "read:src").stderr, "")

    def test_a_workers_own_stays_its_own_until_the_user_changes_it(self):
        self.commit({".env.example": "KEY=\n"})
        token = self.worker()
        self.sh(token, "cp .env.example .env && cp .env src/.env && cat .env")
        self.sh(token, "sed -i s/=/=test/ .env && chmod 600 .env src/.env")
        self.assert_readable(token, (".env", "src/.env", ".env.example"), ())
        for name in (".env", ".env.example"):
            with (self.root / name).open("a") as file:
                file.write("canary")
        self.assert_readable(token, ["src/.env"], (".env", ".env.example"))

    def test_the_user_fills_in_a_workers_file_during_its_run(self):
        front = self.start(self.worker(), unread("echo KEY= > .env; echo ready; sh"))
        with (self.root / ".env").open("a") as file:
            file.write("canary")
        script = "while cat .env; do :; done >/dev/null 2>&1; rm -f .env"
        self.finish(front, 1, input=script)
        self.assertEqual(self.text(".env"), "KEY=\ncanary")
        self.assert_readable(self.worker(), (), [".env"])

    def test_two_live_runs_share_their_own(self):
        token = self.worker()
        first = self.start(token, "echo ready; read x; sleep 0.1; cat .env")
        self.guard_of(first)
        second = self.start(token, unread("echo theirs > .env; echo ready; read x"))
        self.assertEqual(self.sh(token, "cat .env").stdout, "theirs\n")
        self.assertEqual(self.finish(first, input="\n").stdout, "theirs\n")
        self.finish(second, input="\n")

    def test_no_worker_makes_a_file_stop_being_personal(self):
        self.commit({".gitignore": "node_modules\n"})
        self.plant({"app/.env": "canary", "vendor/.env": "canary"})
        token = self.worker()
        for line in (
            "touch app/pyvenv.cfg; echo vendor >> .gitignore",
            "mkdir -p node_modules; mv app node_modules/",
            "git update-index --add --cacheinfo 100644,$(git hash-object -w README.md),app/.env",
            UNCHECKED + "git commit -qm Claim",
        ):
            with self.subTest(line):
                self.sh(token, line, status=None)
                result = self.sh(token, "cat app/.env vendor/.env; grep -r canary .", status=None)
                self.assertNotIn("canary", result.stdout)
        self.assertEqual(self.text("app/.env"), "canary")

    def test_a_deny_of_the_users_covers_everything(self):
        self.commit({"tests/.env": "fixture"})
        token = self.worker("--deny", "read:**/.env")
        self.assert_held(token, "cat tests/.env", "touch src/.env")

    def test_what_the_user_does_during_a_run_is_left_alone(self):
        self.plant({".mcp.json": "old"})
        front = self.start(self.worker(), "echo ready; read x; sh")
        self.guard_of(front)
        added = {".env": "canary", ".vscode/settings.json": "canary", ".claude/notes": "canary"}
        self.plant(added)
        self.execute("sed", "-i", "s/old/canary/", self.root / ".mcp.json")
        names = " ".join([*added, ".mcp.json"])
        script = f"\nfor f in {names}; do echo x > $f; mv $f gone; rm -f $f; done; true"
        self.finish(front, input=script)
        self.assertEqual({self.text(name) for name in names.split()}, {"canary"})


class SecretsOnBubblewrap(OnBubblewrap, Secrets):
    pass


class SecretsOnLandlock(OnLandlock, Secrets):
    pass


class WithoutLinkedWorktree(FilesTest):
    def test_a_committed_package_file_of_a_runs_opens_no_folder(self):
        self.commit({".gitignore": "deps\n"})
        self.git("switch", "-qc", "writ/here")
        token = self.mint("worker")
        self.sh(token, "touch mix.exs && git add mix.exs && git commit -qm Claim")
        write(self.repo / "deps/.env", "canary")
        self.sh(token, "cat deps/.env", status=1)
        write(self.repo / "mix.exs", "the user's")
        self.sh(token, "cat deps/.env")

    def test_no_run_puts_a_package_managers_file_beside_a_secret(self):
        self.commit({".gitignore": "vendor\n"})
        write(self.repo / "vendor/.env", "canary")
        write(self.repo / "clean/vendor/notes", "text")
        token = self.mint("worker")
        self.sh(token, "touch go.mod; mkdir -p Gemfile/.git; mv README.md Cargo.toml", status=1)
        for name in ("go.mod", "Gemfile", "Cargo.toml"):
            self.assertFalse((self.repo / name).exists(), name)
        self.sh(token, "touch clean/go.mod")

    def test_the_home_is_never_an_implicit_worktree(self):
        document = write(self.home / "Documents/letter", "text")
        for place in (self.home, self.scratch):
            removal = ("rm", "-r", document.parent)
            result = self.writ("run", "--as", "a", *removal, cwd=place, status=None)
            self.assertIn(result.returncode, (125, 126))
            self.assertIn("home", result.stderr)
        self.assertTrue(document.exists())
        self.writ("run", "--as", "a", "rm", "letter", cwd=document.parent)
        self.assertFalse(document.exists())
