"""The Tokens and Approvals screens. Each test plays a scenario of console_token_scenarios.cjs."""
from console_harness import BrowserTest
from remote_harness import URL, RemoteTest
from test_postgres_suite import OnPostgres


class TokensTest(BrowserTest):
    script = "console_token_scenarios.cjs"


class Screens(TokensTest):
    def test_a_panel_tells_what_a_token_did_and_takes_the_answer_to_its_ask(self):
        self.play("panel")

    def test_a_click_acts_once_and_only_where_it_was_aimed(self):
        self.play("aim")

    def test_stopping_and_revoking_claim_only_what_happened(self):
        self.play("claims")

    def test_seven_tabs_stay_live_and_a_stopped_server_shows(self):
        self.writ("token", "list")
        self.play("liveness", SERVER_PID=str(self.server_pid()))

    def test_the_tree_by_keyboard_after_back_or_a_new_sign_in_and_on_a_phone(self):
        self.play("tree")


class WithPostgres(OnPostgres, TokensTest):
    def test_a_panel(self):
        self.play("panel")


class AfterLogin(TokensTest, RemoteTest):
    ETC = (*RemoteTest.ETC, "alternatives", "chromium.d", "fonts")

    def test_a_panel_over_tls(self):
        self.writ("login", URL, "--ca-file", self.ca_file, input=self.admin)
        self.play("panel")
