"""Plays the console's scenarios in a browser. console_browser.cjs is the other half."""
import os
import shutil
from pathlib import Path

from agents_harness import NODE_MODULES
from harness import PATIENCE_S, WritTest


class BrowserTest(WritTest):
    browser = "chromium"
    script = "console_scenarios.cjs"

    def setUp(self):
        self.browser_path = shutil.which(self.browser)
        if not (self.browser_path and (NODE_MODULES / "playwright-core").exists()):
            self.skipTest(f"{self.browser} or playwright-core is not installed")
        super().setUp()

    def play(self, scenario, script=None, **env):
        env.update(NODE_PATH=str(NODE_MODULES), TMPDIR=str(self.scratch),
                   BROWSER_PATH=self.browser_path, PATIENCE_S=str(PATIENCE_S),
                   SCREENSHOTS=os.environ.get("WRIT_TEST_SCREENSHOTS", ""))
        player = self.spawn("node", Path(__file__).with_name(script or self.script), scenario,
                            env=env)
        _, complaint = player.communicate(timeout=6 * PATIENCE_S)
        self.assertEqual(player.returncode, 0, complaint)
