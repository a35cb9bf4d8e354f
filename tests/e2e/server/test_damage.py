"""A database that the server cannot trust is refused, and left as it is."""
import contextlib
import os
import random
import shutil
import sqlite3
from pathlib import Path

from api_harness import ApiTest
from disk import EVERY_STEP

PAGE_BYTES = 4096
FRAME_BYTES = 24 + PAGE_BYTES  # in the write-ahead log, after a header of 32


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


class Damage(ApiTest):
    FLAGS = ("--lease", "24h")

    def setUp(self):
        super().setUp()
        self.database, self.log = self.writ_home / "writ.db", self.writ_home / "writ.db-wal"
        self.kept, self.revoked = self.token(ask=["exec:deploy"]), self.token()
        self.admit(self.kept)
        self.post("/v1/approvals", self.kept, action="exec", resource="deploy")
        self.restart(15)
        self.writ("server", "backup", self.scratch / "backup")
        self.revoke(self.revoked)

    def files(self):
        return {path.name: path.read_bytes() for path in self.writ_home.iterdir()
                if path.is_file() and path.stat().st_size}

    def sql(self, statement, leave_in_log=False):
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            database.executescript(statement)
            files = self.files()
        if leave_in_log:
            self.put_back(files)

    def put_back(self, files):
        for path in self.writ_home.glob("writ.db*"):
            path.unlink()
        for name, content in files.items():
            if not name.endswith("-shm"):
                (self.writ_home / name).write_bytes(content)

    @contextlib.contextmanager
    def refused(self, words, *flags):
        """What the block does to the files must stop a start. It is undone afterwards."""
        sound = self.files()
        yield
        damaged = self.files()
        server = self.spawn("writd", *flags)
        line = self.read_line(server.stderr)
        self.assertRegex(line, f"cannot use {self.database}.*({words})")
        self.finish(server, 1)
        self.assertTrue(self.files() == damaged, f"the files were changed: {line}")
        self.put_back(sound)

    def assert_whole(self):
        self.serve()
        self.assert_live(self.kept)
        self.assert_dead(self.revoked, "revoked")

    def test_a_newer_or_foreign_one(self):
        self.stop_server()
        for leave_in_log in (False, True):
            with self.refused("newer writd"):
                self.sql("PRAGMA user_version = 99", leave_in_log)
        with self.refused("another program"):
            self.database.unlink()
            self.sql("CREATE TABLE notes (text)")
        with self.refused("not a database"):
            self.database.write_text("my notes\n" * 1000)
        self.assert_whole()

    def test_one_that_is_cut_short(self):
        self.stop_server()
        size = self.database.stat().st_size
        for length in (0, 1, 100, PAGE_BYTES, size // 2, size - PAGE_BYTES):
            with self.subTest(length), self.refused("damaged|malformed|not a database"):
                os.truncate(self.database, length)
        self.assert_whole()

    def test_one_with_a_page_overwritten(self):
        self.stop_server()
        self.sql("VACUUM")  # so that every page is in use
        noise = random.Random(1).randbytes(PAGE_BYTES)
        for page in range(0, self.database.stat().st_size // PAGE_BYTES, 1 if EVERY_STEP else 5):
            with self.subTest(page), self.refused("damaged|malformed|not a database"):
                overwrite(self.database, page * PAGE_BYTES, (bytes(PAGE_BYTES), noise)[page % 2])
        self.assert_whole()

    def test_one_with_a_bad_row(self):
        self.stop_server()
        managed = self.scratch / "managed.json"  # a start with a new one would record it
        managed.write_text('{"rules": [{"effect": "allow", "actor": "*", "action": "admin",'
                           ' "resource": "*"}]}')
        for statement, words in [
            ("UPDATE tokens SET record = '{' WHERE actor = 'worker'", "token"),
            ("UPDATE policies SET document = '[]'", "policy"),
            ("DELETE FROM policies", "policy"),
            ("UPDATE items SET record = '{}'", "key"),
            ("DELETE FROM items", "signing key"),
            ("UPDATE runs SET record = ''", "run"),
            ("UPDATE approvals SET record = '{}'", "approval"),
            ("UPDATE settings SET value = '' WHERE name = 'lease_key'", "lease key"),
            ("DELETE FROM settings WHERE name = 'issuer'", "issuer"),
            ("DELETE FROM feed", "changes"),
            ("DROP TABLE receipts", "receipts"),
            ("DROP TRIGGER token_update", "token_update"),
        ]:
            with self.subTest(statement), self.refused(words, "--managed-policy", managed):
                self.sql(statement, leave_in_log=True)
        self.assert_whole()

    def test_one_whose_log_has_lost_a_revocation(self):
        self.stop_server(9)
        size = self.log.stat().st_size
        for name, damage in {
            "removed": self.log.unlink,
            "emptied": lambda: os.truncate(self.log, 0),
            "cut short": lambda: os.truncate(self.log, 32 + FRAME_BYTES),
            "header": lambda: overwrite(self.log, 0, bytes(32)),
            "first frame": lambda: overwrite(self.log, 1000, b"noise"),
        }.items():
            with self.subTest(name), self.refused("lacks changes that were acknowledged"):
                damage()
        for lose in (self.database.unlink, lambda: os.truncate(self.database, 0)):
            with self.refused("writ.db-wal"):
                lose()

        # What a crash leaves of a commit that it interrupts is no damage.
        overwrite(self.log, size, random.Random(1).randbytes(FRAME_BYTES + 100))
        self.assert_whole()

    def test_an_old_copy_is_refused_unless_its_mark_is_removed(self):
        self.stop_server()
        shutil.copy(self.database, self.scratch / "old")
        self.serve()
        later = self.token()
        self.stop_server()
        with self.refused("remove .*writ.db-mark"):
            shutil.copy(self.scratch / "old", self.database)
        shutil.copy(self.scratch / "old", self.database)
        (self.writ_home / "writ.db-mark").unlink()
        self.assert_whole()
        self.get("/v1/whoami", later, 401)

    def test_a_restore_takes_no_word_of_a_damaged_one(self):
        self.stop_server(9)
        overwrite(self.log, 1000, b"noise")
        damaged = self.log.read_bytes()
        outcome = self.writ_json("server", "restore", self.scratch / "backup")
        self.assertEqual(outcome["known"], "revocations")
        self.assertTrue(Path(outcome["replaced"], self.log.name).read_bytes() == damaged)
        self.serve()
        self.assert_dead(self.revoked, "revoked")
