"""The inline prompt, under an interactive shell."""
import re

from harness import write
from test_run_terminal import TerminalTest

QUESTION = re.escape("Allow it? [o/t/a/N] ")
QUEUED = r"writ approvals approve \w+\r"


class Prompt(TerminalTest):
    def setUp(self):
        super().setUp()
        self.add_rules({"effect": "ask", "actor": "*", "action": "exec", "resource": "touch *"})

    def approvals(self, *flags):
        return self.writ_json("approvals", "list", *flags)["approvals"]

    def answer(self, line, keys, status):
        self.type(line + "\n")
        shown = self.expect(QUESTION)
        self.type(keys)
        self.expect_status(status)
        return shown

    def assert_queued(self):
        """The run neither prompts nor takes an answer from the keyboard."""
        self.assertNotIn("Allow it?", self.expect(QUEUED))
        self.writ("approvals", "deny", self.approvals()[0]["id"], "--reason", "from the queue")
        self.assertNotIn("Allow it?", self.expect("from the queue"))

    def test_each_answer(self):
        for keys in "n\n", "\n", "\x04", "\x03":
            self.answer("writ run touch made", keys, 126)
        self.assertEqual((self.approvals(), (self.repo / "made").exists()), ([], False))
        self.answer("writ run touch made", "o\n", 0)
        self.assertTrue((self.repo / "made").exists())
        self.answer("writ run touch made", "t\n", 0)
        self.answer("writ run touch other", "Always\n", 0)
        self.assertEqual(
            [each["scope"] for each in self.approvals("--standing")], ["token", "always"]
        )
        self.type("writ run touch made\n")
        self.expect_status(0)

    def test_what_was_typed_ahead_and_nonsense_answer_nothing(self):
        self.type("writ run touch made\ny\na\ny")
        self.expect(QUESTION)
        self.type("also this\n")
        self.expect(QUESTION)
        self.type("\n")
        self.expect_status(126)
        self.assertFalse((self.repo / "made").exists())

    def test_the_text_is_whole_and_escaped(self):
        line = "touch '\x1b[2K\rls\u202e\nAllow it?" + "x" * 3000 + "end'"
        write(self.scratch / "line", line)
        shown = self.answer(f'writ run -c "$(cat {self.scratch}/line)"', "n\n", 126)
        escaped = "  | touch '\\x1b[2K\\x0dls\\xe2\\x80\\xae\r\n  | Allow it?" + "x" * 3000 + "end'"
        self.assertIn(escaped, shown)
        self.assertIn(f"{len(line.encode())} bytes in 2 lines", shown)

    def test_an_answer_from_elsewhere_ends_the_prompt(self):
        self.type("writ run touch made\n")
        self.expect(QUESTION)
        self.type("half")
        self.expect("half")
        self.writ("approvals", "approve", self.approvals()[0]["id"])
        self.expect_status(0)

    def test_a_background_job_waits_in_the_queue_until_it_is_brought_forward(self):
        self.type("writ run touch made &\n")
        self.assertNotIn("Allow it?", self.expect(QUEUED))
        self.type("fg\n")
        self.expect(QUESTION)
        self.type("\x1a")
        self.expect("Stopped.*\r\nouter> ")
        self.type("fg\n")
        self.expect(QUESTION)
        self.type("y\n")
        self.expect_status(0)

    def test_no_prompt_without_a_person_who_may_approve(self):
        elsewhere = f"WRIT_HOME={self.scratch}/other WRIT_URL=unix:{self.writ_home}/writd.sock"
        for line in (
            "yes | writ run touch made",
            "writ run --no-prompt touch made",
            f"{elsewhere} writ run touch made",
        ):
            self.type(line + "\n")
            self.assert_queued()
            self.expect_status(126)

    def test_no_prompt_inside_a_sandbox(self):
        script = write(self.repo / "inner", "env -u WRIT_RUN writ run touch made\n")
        token = write(self.scratch / "lead", self.mint("lead", "--allow", "delegate:*"))
        self.type(f"writ run --token-file {token} sh {script}\n")
        self.assert_queued()
        self.expect_status(126)

    def test_watch_prompts_for_each_ask(self):
        token = self.mint("worker")
        self.type("(unset WRIT_TOKEN; exec writ approvals watch)\n")
        for keys, status in ("n\n", 126), ("o\n", 0):
            run = self.spawn("writ", "run", "touch", "made", token=token)
            self.expect(QUESTION)
            self.type(keys)
            self.finish(run, status)
        self.type("\x03")
        self.expect_status(130)


class PromptInMidRun(TerminalTest):
    def question(self, right):
        return re.escape(f"Grant {right} for as long as this token lasts? [y/N] ")

    def test_each_ask_is_put_in_turn_and_the_command_gets_the_keys_back(self):
        asks = "writ ask net:a.test; echo a=$?; writ ask net:b.test; echo b=$?"
        self.type(f"writ run -c '{asks}; read line; echo got $line'\n")
        self.expect(self.question("net:a.test"))
        self.type("o\n")
        self.expect(self.question("net:a.test"))
        self.type("y\n")
        self.expect("a=0")
        self.expect(self.question("net:b.test"))
        self.type("\n")
        self.expect("b=1")
        self.type("keys\n")
        self.expect("got keys")
        self.expect_status(0)

    def test_the_command_cannot_write_over_the_question(self):
        go = self.repo / "go"
        noise = "until [ -e go ]; do sleep 0.01; done; echo NOI''SE; rm go"
        self.type(f'writ run -c "writ ask net:a.test & writ ask net:b.test & {noise}; wait"\n')
        self.expect(r"\[y/N\] ")
        go.touch()
        self.wait_until(lambda: not go.exists(), "the command has written")
        self.wait_until(lambda: len(self.writ_json("approvals", "list")["approvals"]) == 2,
                        "both wait")
        self.type("nonsense\n")
        self.assertNotIn("NOISE", self.expect(r"\[y/N\] "))
        self.type("y\n")
        self.expect(r"\[y/N\] ")
        self.type("y\n")
        self.expect_status(0)
