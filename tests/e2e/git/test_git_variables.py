"""The variables that say where git's configuration is."""
from git_harness import GitTest, change
from harness import write


class Variables(GitTest):
    def author(self, env):
        self.quietly(change("a", "One"), env=env)
        return self.git("log", "-1", "--format=%an", "writ/w")

    def config(self, path, name):
        return str(write(path, f"[user]\nname = {name}\nemail = a@example.com\n"))

    def test_commits_get_the_identity_that_they_would_get_outside(self):
        usual = self.author({})
        chosen = {"GIT_CONFIG_GLOBAL": str(self.scratch / "global"),
                  "GIT_CONFIG_SYSTEM": self.config(self.scratch / "system", "System")}
        self.assertEqual(self.author(chosen), "System")
        self.config(self.scratch / "global", "Global")
        self.assertEqual(self.author(chosen), "Global")
        self.assertEqual(self.author({"GIT_CONFIG_GLOBAL": "../../global"}), "Global")
        self.assertEqual(self.run_line("git config user.name || :", env={
            **chosen, "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}), "")
        self.assertEqual(self.author({"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.name",
                                      "GIT_CONFIG_VALUE_0": "Counted"}), "Counted")
        self.assertEqual(self.author({}), usual)
        (self.home / ".gitconfig").unlink()
        self.config(self.scratch / "xdg/git/config", "Desktop")
        self.assertEqual(self.author({"XDG_CONFIG_HOME": str(self.scratch / "xdg")}), "Desktop")

    def test_settings_in_variables_are_sifted_and_run_no_hook_on_the_host(self):
        ran = self.scratch / "ran"
        hook = write(self.scratch / "hooks/reference-transaction",
                     f"#!/bin/sh\ntouch {ran} 2>/dev/null || :\n", 0o755)
        env = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "core.hooksPath",
               "GIT_CONFIG_VALUE_0": str(hook.parent), "GIT_CONFIG_KEY_1": "http.extraHeader",
               "GIT_CONFIG_VALUE_1": "hunter2"}
        self.assertNotIn("hunter2", self.run_line(f"{change('a', 'One')}; git config -l; env",
                                                  env=env))
        self.assertFalse(ran.exists())
        self.git("tag", "outside", env=env)
        self.assertTrue(ran.exists())

    def test_a_config_in_the_worktree_cannot_be_written(self):
        self.quietly("true")
        env = {"GIT_CONFIG_GLOBAL": self.config(self.tree / "settings", "Mine")}
        self.sh(self.token, "echo >> settings", env=env, status=2)
        self.quietly("echo >> settings")

    def test_a_nested_runs_caller_chooses_no_file_of_the_hosts(self):
        canary = self.config(self.scratch / "xdg/git/config", "Canary")
        chosen = {"GIT_CONFIG_GLOBAL": self.config(self.scratch / "global", "Global")}
        lead = self.mint("lead", "--allow", "delegate:*")
        self.assertEqual(self.run_line(
            f"GIT_CONFIG_GLOBAL={canary} GIT_CONFIG_SYSTEM={canary} GIT_CONFIG_COUNT=1 "
            f"GIT_CONFIG_KEY_0=include.path GIT_CONFIG_VALUE_0={canary} "
            f"XDG_CONFIG_HOME={self.scratch}/xdg "
            "writ run --as inner --worktree w -- git config user.name", lead, env=chosen), "Global")
