"""Plays the console's scenarios in Chromium. console_browser.cjs is the other half."""
import shutil
import unittest
from pathlib import Path

from agents_harness import NODE_MODULES
from harness import PATIENCE_S, WritTest

CHROMIUM = shutil.which("chromium")


@unittest.skipUnless(
    CHROMIUM and (NODE_MODULES / "playwright-core").exists(),
    "Chromium or playwright-core is not installed",
)
class BrowserTest(WritTest):
    script = "console_scenarios.cjs"

    def play(self, scenario, **env):
        script = Path(__file__).with_name(self.script)
        env.update(NODE_PATH=str(NODE_MODULES), CHROMIUM=CHROMIUM, TMPDIR=str(self.scratch))
        browser = self.spawn("node", script, scenario, env=env)
        _, complaint = browser.communicate(timeout=4 * PATIENCE_S)
        self.assertEqual(browser.returncode, 0, complaint)
