"""The Tester, the audit log and the policy in Chromium: console_policy_scenarios.cjs."""
from console_harness import BrowserTest


class Browser(BrowserTest):
    script = "console_policy_scenarios.cjs"

    def test_the_tester_answers_for_whom_it_was_asked_and_as_things_stand(self):
        self.play("tester", REPO=str(self.repo))

    def test_the_audit_log_finds_and_counts_what_happened(self):
        worker = self.mint("worker-1", "--worktree", "w", "--deny", "commit:gen/**")
        # The branch moves once, so that they are published together.
        self.sh(worker, "tip=HEAD; for n in 1 2 3; do"
                " tip=$(git commit-tree -p $tip -m $n HEAD^{tree}); done; git update-ref HEAD $tip")
        self.sh(worker, "mkdir gen; for n in $(seq 25); do echo > gen/$n; done; git add gen;"
                "git update-ref HEAD $(git commit-tree -p HEAD -m x $(git write-tree))", status=123)
        other = self.mint("worker-2", "--allow", "net:example.com", "--deny", "exec:git push *")
        self.sh(other, "curl -s http://a.example.com/; true")
        self.writ("run", "--", "git", "push", "origin", "main", token=other, status=126)
        self.play("audit")

    def test_a_draft_outlasts_a_reload_a_session_a_discard_and_another_admins_change(self):
        self.play("drafts")

    def test_a_long_policy_is_edited_reviewed_and_compared_with_its_history(self):
        worker = self.mint("web")
        for number in range(30):
            body = {"action": "exec", "resource": f"make job-{number}"}
            self.api("POST", "/v1/check", worker, body)
        rules = [{"effect": "deny", "actor": "*", "action": "exec", "resource": f"tool-{number} *",
                  "reason": "not for any worker"} for number in range(2000)]
        for rule in rules[:55]:
            self.add_rules(rule)
        self.add_rules(*rules[55:], rules[0])
        self.play("longPolicy")
