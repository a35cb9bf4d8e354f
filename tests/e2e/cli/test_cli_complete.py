"""`writ complete`. installed.py tries it in the shells."""
import re

from harness import WritTest


class Complete(WritTest):
    def offers(self, *words):
        return dict(line.partition("\t")[::2]
                    for line in self.writ("complete", "--", *words).stdout.splitlines())

    def test_it_offers_what_the_help_lists(self):
        verbs = re.findall(r"^  ([a-z -]+?)  +[A-Z]", self.writ("--help").stdout, re.MULTILINE)
        self.assertEqual(set(self.offers("")), {verb.split()[0] for verb in verbs})
        self.assertEqual([f"token {word}" for word in self.offers("--json", "token", "")],
                         [verb for verb in verbs if verb.startswith("token ")])
        flags = re.findall(r"^  (-[a-z-]+)", self.writ("run", "--help").stdout, re.MULTILINE)
        self.assertEqual(list(self.offers("run", "--as", "a", "-")), flags)
        self.assertRegex(self.offers("to")["token"], "^mint, list, ")
        self.assertFalse(self.writ_home.exists())

    def test_values_and_commands_are_not_flags(self):
        for words, expected in [
            (["run", "--report", ""], [":files"]), (["run", "--timeout", ""], []),
            (["run", "ls", "--"], [":files"]), (["--token-file", "ps", "whoa"], ["whoami"]),
            (["help", "token", "mi"], ["mint"]), (["nothing", ""], []), (["ps", "--x="], []),
        ]:
            self.assertEqual(list(self.offers(*words)), expected, words)
