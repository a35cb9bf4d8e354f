"""The console in Chromium. Each test plays a scenario of console_scenarios.cjs."""
from console_harness import BrowserTest


class Browser(BrowserTest):
    def test_an_admin_watches_a_worker_approves_it_and_revokes_its_parent(self):
        self.play("supervise")

    def test_markup_and_unseen_characters_in_a_command_show_as_text(self):
        self.play("text")

    def test_the_policy_is_validated_reviewed_applied_tested_and_restored(self):
        self.play("editPolicy")

    def test_many_tokens_by_keyboard_and_on_a_phone(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        for number in range(1100):
            body = {"actor": f"worker-{number}", "preset": "none"}
            self.api("POST", "/v1/tokens", lead, body, 201)
        self.play("crowd")

    def test_a_session_lasts_until_it_is_left_or_revoked_and_outlasts_a_restart(self):
        self.play("sessions")
