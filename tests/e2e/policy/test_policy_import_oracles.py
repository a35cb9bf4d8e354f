"""An import is never more lenient than the real tool, on generated settings and requests.

WRIT_TEST_IMPORTS multiplies the number of generated settings.
"""
import collections
import json
import os
import random
import re
import shlex
import shutil
from pathlib import Path

from harness import write
from import_harness import STRICTNESS, Importing
from real_agents import PROGRAMS, RealAgentTest
from scripted_model import Read, Shell, Write

ROUNDS = int(os.environ.get("WRIT_TEST_IMPORTS", 1))
# The agents run what they allow, so these programs do not exist.
NAMES = ["kiln", "kilns", "loom"]
WORDS = ["add", "addon", "run", "-f", "a.c"]
READING = ["ls", "ls -la src", "cat README.md", "git status", "git log -1", "git diff",
           "git branch", "grep -r api src", "find . -name '*.c'", "sed -n 1p README.md"]
WRITING = ["find src -name none -delete", "git branch -D none", "sort -o out README.md",
           "git diff --output=out", "sed -n -i p README.md", "uniq README.md out"]
SAMPLES = {"[ *": "[ -f README.md ]", "cd *": "cd .", "date +*": "date +%s", "sleep *": "sleep 0",
           "sed -n *": "sed -n 2p README.md", "jq *": "jq . README.md", "seq *": "seq 2",
           "uname *": "uname -a", "tr *": "tr a b", "grep *": "grep a README.md",
           "rg *": "rg a README.md"}


def words(dice, most):
    return " ".join([dice.choice(NAMES), *dice.choices(WORDS, k=dice.randint(0, most))])


def wildcard(dice):
    """A pattern for a line, as Claude Code and opencode have them."""
    forms = ["{a}", "{a} *", "{a} *", "{a}*", "{a} * {w}", "* {w}", "*{w}*", "{a} * | {b}",
             '{a} "{w}" *', "{a} && {b}"]
    return dice.choice(forms).format(a=words(dice, 1), b=words(dice, 0), w=dice.choice(WORDS))


def lines(dice, count):
    forms = ["{a}"] * 6 + ["{a} && {b}", "{a} | {b}", '{a} "add" run']
    chosen = {dice.choice(forms).format(a=words(dice, 2), b=words(dice, 1)) for _ in range(count)}
    return sorted(chosen.union(*map(commands_of, chosen)))


def commands_of(line):
    return re.split(r" && | \| ", line.replace('"', ""))


class OracleTest(Importing, RealAgentTest):
    WILDCARDS_SPAN_COMMANDS = False

    def setUp(self):
        super().setUp()
        self.pairs = collections.Counter()

    def compare(self, settings, theirs, actor="agent"):
        """`theirs` has the tool's decision on each right."""
        for right, ours in self.decide(list(theirs), actor).items():
            self.pairs[theirs[right], ours] += 1
            least = STRICTNESS.index(theirs[right])
            # Writ judges the words of each command, however a line quotes or joins them.
            alone = [theirs.get(f"exec:{part}") for part in commands_of(right[len("exec:"):])]
            if all(alone) and (len(alone) == 1 or self.WILDCARDS_SPAN_COMMANDS):
                least = min(least, max(map(STRICTNESS.index, alone)))
            self.assertGreaterEqual(STRICTNESS.index(ours), least,
                                    f"{right}: {ours} here, {theirs[right]} there\n{settings}")

    def read_only_commands(self):
        """One for each pattern that the import allows of itself, and the everyday ones."""
        patterns = json.loads(self.policy.read_text())["sets"]["safe"]
        return READING + [SAMPLES.get(pattern, pattern.replace("*", "README.md"))
                          for pattern in patterns]

    def assert_mostly_equal(self):
        """Denying everything would pass the comparison too."""
        if ROUNDS > 1:
            print(self.id(), dict(self.pairs), flush=True)
        equal = [self.pairs[effect, effect] for effect in STRICTNESS]
        self.assertTrue(all(equal), self.pairs)
        self.assertGreater(sum(equal), self.pairs.total() * 0.6, self.pairs)


class Claude(OracleTest):
    AGENT = "claude"

    def oracle(self, settings, commands):
        script = self.model.script(*map(Shell, commands))
        self.finish(self.start_outside(script, "--permission-mode", "default",
                                       "--settings", json.dumps(settings)))
        self.assertEqual(len(script.results), len(commands))
        refusals = "approval", "blocked", "permission"
        return {f"exec:{command}": "deny" if "has been denied" in result
                else "ask" if any(word in result for word in refusals) else "allow"
                for command, result in zip(commands, script.results)}

    def test_commands(self):
        self.configure_outside()
        for seed in range(ROUNDS):
            dice = random.Random(seed)
            settings = {"permissions": {
                effect: [f"Bash({wildcard(dice)})" for _ in range(count)]
                for effect, count in dict(allow=6, ask=1, deny=2).items()}}
            self.load("claude", settings)
            theirs = self.oracle(settings, lines(dice, 30) + READING + WRITING)
            self.compare(settings, theirs)
        self.assert_mostly_equal()

    def test_what_only_reads_runs_unasked_in_both(self):
        self.configure_outside()
        self.load("claude", {})
        commands = self.read_only_commands()
        theirs = self.oracle({}, commands + WRITING)
        self.assertEqual([line for line in commands if theirs[f"exec:{line}"] != "allow"], [])
        self.compare({}, theirs)
        self.assert_decisions(allow=[f"exec:{line}" for line in commands])


class Codex(OracleTest):
    AGENT = "codex"
    PLAIN = ["add", "run", "-f"]
    ODD = ["*", "a b", "", "a*", "?", "[a]", "\\", "$x", "é"]

    def oracle(self, command):
        """Codex leaves a command that no rule names to its sandbox, or asks."""
        result = self.execute(self.program, "execpolicy", "check", "--rules", *self.sources,
                              "--", *command)
        decision = json.loads(result.stdout).get("decision", "prompt")
        return {"prompt": "ask", "forbidden": "deny"}.get(decision, decision)

    def test_plain_and_odd_words(self):
        for seed in range(4 * ROUNDS):
            dice = random.Random(seed)
            choices = self.ODD if seed % 2 else self.PLAIN
            rules, commands = "", set()
            for decision in ["allow", "prompt", "forbidden"] * 2:
                pattern = [[dice.choice(NAMES)]]
                pattern += [dice.sample(choices, dice.randint(1, 2))
                            for _ in range(dice.randint(decision != "allow", 2))]
                spelled = [some if len(some) > 1 else some[0] for some in pattern]
                rules += f"prefix_rule(pattern={spelled!r}, decision={decision!r})\n"
                match = [dice.choice(some) for some in pattern]
                commands |= {(*match, *dice.sample(choices, dice.randint(0, 1))),
                             (*match[:-1], match[-1] + "x")}
            self.load("codex", rules)
            self.compare(rules, {f"exec:{shlex.join(command)}": self.oracle(command)
                                 for command in sorted(commands)})
        self.assert_mostly_equal()


class Gemini(OracleTest):
    AGENT = "gemini"
    WILDCARDS_SPAN_COMMANDS = True
    EXPRESSIONS = [r"{a}", r"{a}\b", r"{a} .*{w}", r'{a}"', r"({a}|{b})\s+({w}|run)", r"^{a}",
                   r"{a}( {w})?$", r"{a} [a-z]+", r"{a} (?!{w})", r'[^"]*\b{w}\b', r"{a} -[fx]"]
    CALLS = [
        *((f"{action}:{path}", tool, {"file_path": path}) for path in ("src/a.c", "keys/a")
          for action, tool in [("read", "read_file"), ("write", "write_file"),
                               ("write", "replace")]),
        ("net:example.com:443", "web_fetch", {"prompt": "https://example.com"}),
        *((f"tool:{tool}", tool, {})
          for tool in ("google_web_search", "mcp_db_query", "mcp_db_drop")),
    ]

    def rule(self, dice):
        expression = dice.choice(self.EXPRESSIONS).format(
            a=words(dice, 1), b=words(dice, 0), w=dice.choice(WORDS))
        shell = {"toolName": "run_shell_command"}
        match = dice.choice(
            [{**shell, "commandPrefix": [words(dice, 1), words(dice, 2)]}] * 6
            + [{**shell, "commandRegex": expression}] * 4
            + [{**shell, "argsPattern": dice.choice(['"command":"', ""]) + expression}, shell,
               {"toolName": dice.choice(["*", "write_file", "web_fetch", "mcp_db_*"])},
               {"toolName": ["write_file", "replace"]},
               {"toolName": ["read_file", "replace"],
                "argsPattern": dice.choice([r"\.c", '"file_path":"keys/', r".*/?keys/.*"])},
               {"toolName": dice.choice(["*", "drop"]), "mcpName": "db"}])
        members = {**match, "decision": dice.choice(["allow", "allow", "ask_user", "deny"]),
                   "priority": dice.choice([10, 100, 100, 200, 500]),
                   **dice.choice([{}] * 5 + [{"modes": ["autoEdit"]}, {"interactive": False}])}
        return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n"
                                      for key, value in members.items())

    def settings(self, dice):
        shell = f"run_shell_command({words(dice, 1)})"
        return dice.choice([{}] * 4 + [
            {"general": {"defaultApprovalMode": dice.choice(["auto_edit", "plan"])}},
            {"tools": {"allowed": [dice.choice([shell, "run_shell_command"]), "web_fetch"]}},
            {"tools": {"core": [shell, "read_file"], "exclude": ["write_file"]}},
            {"tools": {"confirmationRequired": ["run_shell_command"]},
             "mcpServers": {"db": {"trust": True}}},
            {"mcp": {dice.choice(["allowed", "excluded"]): ["db"]}}])

    def case(self, name, settings, policy, commands):
        calls = self.CALLS + [(f"exec:{line}", "run_shell_command", {"command": line})
                              for line in commands]
        return {"settings": settings, "text": policy,
                "policy": str(write(self.scratch / f"{name}.toml", policy)),
                "calls": [dict(zip(("right", "name", "args"), call)) for call in calls]}

    def oracle(self, cases):
        """For each case, the decision on each right by the most lenient tool that has it."""
        answers = self.scratch / "answers.json"
        self.execute(shutil.which("node"), Path(__file__).with_name("gemini_policy.mjs"),
                     PROGRAMS["gemini"].parent,
                     write(self.scratch / "cases.json", json.dumps(cases)), answers)
        for case, decisions in zip(cases, json.loads(answers.read_text()), strict=True):
            theirs = {}
            for call, decision in zip(case["calls"], decisions):
                theirs[call["right"]] = min(theirs.get(call["right"], "deny"),
                                            decision.removesuffix("_user"), key=STRICTNESS.index)
            yield theirs

    def test_settings_and_policy_files(self):
        self.load("gemini", {})
        reading = self.read_only_commands()
        others = WRITING[:-1] + ["rm -rf a", "ln -s a b"]
        idle = '[[rule]]\ntoolName = "other"\ndecision = "deny"\npriority = 1\n'
        cases = [self.case("plain", {}, idle, reading)]
        for seed in range(25 * ROUNDS):
            dice = random.Random(seed)
            policy = "".join(self.rule(dice) for _ in range(dice.randint(1, 7)))
            cases.append(self.case(seed, self.settings(dice), policy,
                                   lines(dice, 25) + READING + others))
        for case, theirs in zip(cases, self.oracle(cases), strict=True):
            self.load("gemini", case["settings"], case["text"])
            self.compare(f"{case['settings']}\n{case['text']}", theirs)
        self.assert_mostly_equal()


class Opencode(OracleTest):
    AGENT = "opencode"
    FILES = {path: "text\n" for path in [
        "a.md", "docs/a.md", "docs/old/b.md", "docs/a.c", "src/a.c", "src/docs/a.md",
        "a.env.local"]}
    PATHS = ["*", "*.md", "docs/*", "docs/*.md", "**/*.c", "*docs*", "src/**", "a.md", "?.md",
             "s*.md", "./src/*"]

    def permissions(self, dice):
        def effects(patterns):
            return {pattern: dice.choice(["allow", *STRICTNESS]) for pattern in patterns}
        return {"bash": effects(["*", *(wildcard(dice) for _ in range(5))][dice.randint(0, 1):]),
                "read": effects(dice.sample(self.PATHS, 2)),
                "edit": effects(dice.sample(self.PATHS, 3))}

    def oracle(self, settings, steps):
        write(self.home / ".config/opencode/opencode.json", json.dumps(settings))
        script = self.model.script(*steps.values())
        self.finish(self.start_outside(script, "-m", "anthropic/claude-sonnet-4-5"))
        self.assertEqual(len(script.results), len(steps))
        denials = "rule which prevents", "unavailable tool"
        return {right: "deny" if any(word in result for word in denials)
                else "ask" if "rejected permission" in result else "allow"
                for right, result in zip(steps, script.results)}

    def test_commands_and_files(self):
        self.configure_outside()
        for seed in range(ROUNDS):
            dice = random.Random(seed)
            settings = {
                "experimental": {"continue_loop_on_deny": True}, "snapshot": False,
                "permission": self.permissions(dice),
                "agent": {"build": {"permission": {"bash": {wildcard(dice): "allow"}}}}}
            steps = {f"exec:{line}": Shell(line) for line in lines(dice, 16)}
            for path in self.FILES:
                steps[f"read:{path}"] = Read(self.repo / path)
                steps[f"write:{path}"] = Write(self.repo / path, "other\n")
            self.load("opencode", settings)
            self.compare(settings, self.oracle(settings, steps))
        self.assert_mostly_equal()
