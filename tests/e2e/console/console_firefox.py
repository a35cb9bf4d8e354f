"""The console's scenarios again in Firefox, for `make test-firefox`."""
import test_console_browser
import test_console_browser_policy
import test_console_tokens
from net_harness import NetTest


class InFirefox(NetTest):
    browser = "firefox-esr"


class Browser(InFirefox, test_console_browser.Browser):
    pass


class Screens(InFirefox, test_console_tokens.Screens):
    pass


class Policy(InFirefox, test_console_browser_policy.Browser):
    pass
