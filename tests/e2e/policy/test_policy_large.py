"""Runs under a policy with so many rules for one actor that they travel as a table."""
import json

from files_harness import FilesTest


def denies(action, pattern, **more):
    return [{"effect": "deny", "actor": "*", "action": action, "resource": pattern % n, **more}
            for n in range(100)]


class Tables(FilesTest):
    def apply(self, rules):
        policy = self.writ_json("policy", "show")
        policy["rules"] += rules
        self.writ("policy", "apply", "-", input=json.dumps(policy))

    def kept(self):
        return sorted((self.writ_home / "rules").iterdir())

    def test_each_rule_holds_whether_the_table_is_new_kept_or_cut_short(self):
        self.apply(denies("write", "vendor/part%d/**", reason="vendored")
                   + denies("read", "**/key%d.txt") + denies("read", "linked/item%d")
                   + denies("net", "host%d.example.com"))
        token = self.worker("--allow", "net:*.example.com")
        self.plant({"vendor/part7/a": "a", "vendor/other/a": "a", "src/key42.txt": "canary",
                    "src/key.txt": "1", "store/item5": "canary", "store/item": "2"})
        (self.root / "linked").symlink_to("store")
        line = ("cat src/key42.txt src/key.txt store/item5 store/item; echo b > vendor/other/a; "
                "rm vendor/part7/a; mkdir vendor/part8; curl -s http://host3.example.com/")
        for state in "new", "kept", "cut short":
            with self.subTest(state):
                result = self.sh(token, line, "--report", self.report, status=None)
                self.assertEqual(result.stdout, "12")
                self.assertIn("vendored", result.stderr)
                self.assertEqual((self.text("vendor/part7/a"), self.text("vendor/other/a")),
                                 ("a", "b\n"))
                self.assertEqual({denial.split(":")[1] for denial in self.denials()},
                                 {"vendor/part7/a", "vendor/part8", "host3.example.com"})
            (table,) = self.kept()
            if state == "kept":
                table.write_bytes(table.read_bytes()[:4096])

        self.apply([{"effect": "deny", "actor": "*", "action": "read", "resource": "store/item"}])
        self.assertEqual(self.sh(token, line, status=None).stdout, "1")
        self.assertEqual(len(self.kept()), 2)

    def test_a_swapped_or_damaged_table_drops_no_deny(self):
        self.apply(denies("read", "a%d") + denies("read", "b%d") + denies("read", "c%d"))
        token = self.worker()
        self.plant({"open": "1", "private": "canary"})
        line = "cat open private"
        self.assertEqual(self.sh(token, line).stdout, "1canary")
        (older,) = self.kept()
        self.apply([{"effect": "deny", "actor": "*", "action": "read", "resource": "private"}])
        self.assertEqual(self.sh(token, line, status=1).stdout, "1")
        (table,) = set(self.kept()) - {older}
        whole = table.read_bytes()

        with self.subTest("swapped"):
            table.write_bytes(older.read_bytes())
            self.assertEqual(self.sh(token, line, status=None).stdout, "1")
        with self.subTest("damaged"):
            table.write_bytes(whole.replace(b"\0private\0", b"\0privatd\0"))
            result = self.sh(token, line, status=None)
            self.assertEqual(result.stdout, "")
            self.assertIn("lost or damaged; try again", result.stderr)
            self.assertEqual(self.sh(token, line, status=1).stdout, "1")

    def test_a_caller_that_names_no_tables_gets_every_rule(self):
        self.apply(denies("write", "a%d") + denies("write", "b%d") + denies("write", "c%d"))
        grant = json.dumps(self.api("GET", "/v1/grant", self.worker()))
        self.assertIn('"c99"', grant)
        self.assertNotIn('"tables"', grant)
