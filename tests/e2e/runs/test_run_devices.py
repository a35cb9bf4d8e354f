"""Which rights give one of the host's devices. The conformance suite tries each backend."""
from conformance import Trials
from harness import WritTest

ALL = ["read", "ioctl", "other"]


class Devices(Trials, WritTest):
    BACKEND = "native"

    def assert_gives(self, token, uses):
        self.assertEqual(self.device_uses(token), uses)
        self.with_devices("writ", "check", "write", "/dev/gpu/card0", token=token,
                          status=0 if uses else 1)

    def test_only_a_write_right_that_names_it_gives_it(self):
        for flags, uses in [
            ("--allow write:/dev/gpu", ALL),
            ("--allow write:/dev/g*/card?", ALL),
            ("--allow write:/dev/gpu --deny write:/dev/gpu/card1", ["read", "ioctl"]),
            ("--allow write:/dev/gpu --deny read:/dev", []),
            ("--allow read:/dev/gpu", []),
            ("--allow write:/dev/** --allow write:/dev/*/card0", []),
            ("--preset full-access", []),
        ]:
            with self.subTest(flags):
                self.assert_gives(self.mint("worker", *flags.split()), uses)

    def test_a_parent_must_name_it_too(self):
        for right, uses in ("write:/**", []), ("write:/dev/gpu", ALL):
            lead = self.mint("lead", "--allow", "delegate:*", "--allow", right)
            self.assert_gives(self.mint("child", "--allow", "write:/dev/gpu", token=lead), uses)

    def test_a_right_on_a_link_names_the_device(self):
        minted = self.with_devices("writ", "token", "mint", "worker", "--allow", "write:/dev/card")
        self.assertIn("name the device, as in write:/dev/gpu/card0", minted.stderr)

    def test_a_session_gains_it_and_a_run_ends_when_it_loses_it(self):
        token = self.worker()
        self.assertEqual(self.device_uses(token, "--session", "dev"), [])
        (own,) = (it for it in self.writ_json("token", "list")["tokens"] if it["actor"] == "worker")
        self.writ("token", "grant", own["id"], "write:/dev/gpu")
        self.assertEqual(self.device_uses(token, "--session", "dev"), ALL)
        line = ("writ run -c 'echo ready; exec sleep 600' | (read ready; unset WRIT_TOKEN;"
                " writ policy add deny write:/dev/gpu/card1)")
        self.assertIn("may no longer read /dev/gpu/card1",
                      self.with_devices("sh", "-c", line, token=token).stderr)
