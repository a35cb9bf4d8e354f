"""Searching and following the audit log, its bounds, and the server's metrics and log."""
import hashlib
import json
import shutil
import unittest
import urllib.parse

from api_harness import ApiTest
from clock import Clock


class Search(ApiTest):
    def find(self, **query):
        records, after = [], {}
        while True:
            page = self.get("/v1/audit?" + urllib.parse.urlencode({**query, **after}))
            records += page["records"]
            if page["next"] is None:
                return records
            after = {"after": page["next"]}

    def events(self, **query):
        return [(record["actor"], record["event"]) for record in self.find(**query)]

    def test_filters(self):
        lead = self.lead()
        web = self.token("web", lead, deny=["exec:rm *"])
        self.admit(self.token("other"), command=["make"])
        self.admit(web, command=["echo", 'a "Quote"'])
        self.admit(web, 403, command=["rm", "x"])
        self.post(f"/v1/tokens/{web['id']}/renew")
        of_web = [
            ("lead", "token.mint"),
            ("web", "run.admit"),
            ("web", "run.refused"),
            ("admin", "token.renew"),
        ]
        self.assertEqual(self.events(actor="web"), of_web)
        self.assertEqual(self.events(subtree=web["id"]), of_web)
        self.assertEqual(self.events(subtree=lead["id"]), [("admin", "token.mint"), *of_web])
        self.assertEqual(self.events(subtree=lead["id"][:8]), [])
        self.assertEqual(
            self.events(actor="web", kind="run.refused,token"), [of_web[0], *of_web[2:]]
        )
        self.assertEqual(self.events(search='A "quote'), [of_web[1]])
        self.assertEqual(self.events(actor="web", order="newest", limit=1), of_web[::-1])

        first, *_, last = everything = self.find(limit=2)
        self.assertEqual([r["sequence"] for r in everything], list(range(1, len(everything) + 1)))
        self.assertEqual(self.find(since=first["at"], until=last["at"]), everything)
        self.assertEqual(self.find(since=last["at"] + 60) + self.find(until=first["at"] - 1), [])
        self.assertEqual(self.find(after=10**6) + self.find(after=0, order="newest"), [])
        self.assertIn("oldest or newest", self.get("/v1/audit?order=up", status=400)["detail"])
        self.get("/v1/audit", web, 403)

    def test_text_is_found_as_people_read_and_type_it(self):
        one = self.token("worker-1", ask=["net:example.com"])
        self.admit(one, command=["git", "push", "origin", "main"])
        self.admit(one, command=["git", "commit", "-m", "it's C:\\done"])
        self.admit(self.token("worker-2"), command=["git", "push", "x" * 5000, "last"])
        self.admit(self.token("other"), command=["git", "log", "push"])
        self.post("/v1/approvals", one, action="net", resource="example.com:443")
        for search, actors in {
            "git push": ["worker-1", "worker-2"],
            "GIT * main": ["worker-1"],
            "git commit -m 'it'\\''s C:\\done'": ["worker-1"],
            'commit -m "it\'s': ["worker-1"],
            "worker-*": ["worker-1", "worker-1", "worker-2"],
            "main*native": [],
        }.items():
            found = self.events(kind="run", search=search)
            self.assertEqual([actor for actor, _ in found], actors, search)
        self.assertEqual(self.events(search="net:example.com:443"), [("worker-1", "approval.ask")])
        self.assertEqual(len(self.events(actor="worker-*", kind="token,run")), 5)
        self.assertEqual(self.events(actor="worker-"), [])

    def test_refusals_are_found_wherever_they_were_made_and_keep_their_number(self):
        denials = [{"action": "net", "resource": f"h{n}", "reason": "x" * 300} for n in range(40)]
        for actor, report in {
            "fine": {"denials": [], "message": "refused"},
            "many": {"denials": denials, "denials_omitted": 5},
            "commit": {"denials": [], "publish": {"status": "refused", "message": "x" * 5000}},
        }.items():
            self.as_run(self.admit(self.token(actor)), "finish", report=report)
        self.admit(self.token("run", deny=["exec:rm *"]), 403, command=["rm", "x"])
        many, *_ = found = self.find(kind="refused")
        self.assertEqual([record["actor"] for record in found], ["many", "commit", "run"])
        self.assertEqual(many["detail"]["report"], {"denials": denials[:32], "denials_omitted": 13})

    def test_a_search_reads_a_long_log_in_stretches(self):
        worker = self.token()
        for _ in range(600):
            self.admit(worker, command=["echo", "x" * 4000])
        self.token("needle")
        page = self.get("/v1/audit?actor=needle")
        self.assertEqual((page["records"], page["next"] < page["last"]), ([], True))
        self.assertEqual(self.events(actor="needle"), [("admin", "token.mint")])
        self.assertEqual(self.events(kind="server", order="newest"), [("system", "server.install")])

    def test_the_chain_is_as_documented(self):
        self.admit(self.token(cpu=2), command=["echo", "caf\u00e9 \\ /\x1b\t\x7f"])
        previous = ""
        for record in self.find():
            claimed = record.pop("hash")
            text = previous + json.dumps(record, separators=(",", ":"), ensure_ascii=False)
            previous = hashlib.blake2b(text.encode(), digest_size=32).hexdigest()
            self.assertEqual(claimed, previous)

    def test_a_mint_is_recorded_as_it_was_answered_but_for_secrets(self):
        plain = self.token("plain")
        secret = self.token("secret", allow=["exec:curl -u bob:hunter2 example.com"])
        self.assertIn("exec:curl -u bob:hunter2 example.com", secret["allow"])
        details = {each["subject"]: each["detail"] for each in self.audit()}
        self.assertEqual({**details[plain["id"]], "token": plain["token"]}, plain)
        self.assertIn("exec:curl -u bob:[redacted] example.com", details[secret["id"]]["allow"])

    def test_secrets_are_redacted_and_no_report_spoils_the_log(self):
        worker = self.token(deny=["exec:rm *"])
        words = ["--password", "hunter2", worker["token"]]
        run = self.admit(worker, command=["login", *words])
        self.admit(worker, 403, shell="rm " + " ".join(words))
        (live,) = self.get("/v1/runs")["runs"]
        self.assertEqual(live["command"], ["login", "--password", "[redacted]", "[redacted]"])
        deep = b'{"report":{"a":' + b"[" * 2040 + b"]" * 2040 + b"}}"
        self.exchange(self.connect(), "POST", f"/v1/runs/{run['id']}/finish", run["lease"], deep)
        text = json.dumps(self.find(kind="run"))
        self.assertEqual(text.count('"event"'), 3)
        self.assertNotRegex(text, "hunter2|eyJ")
        self.writ("audit", "verify")


class Bounds(ApiTest):
    FLAGS = None

    def test_new_records_are_signed_each_minute_unasked(self):
        clock = Clock(self)
        self.serve(env=clock.env)
        self.token()
        minted = self.audit("token.mint")[-1]["sequence"]

        def signed_a_second_later():
            clock.suspend(1)
            return self.audit("audit.checkpoint")

        signed = self.wait_until(signed_a_second_later, "the log is signed")[0]
        self.assertEqual(signed["actor"], "system")
        self.assertGreaterEqual(signed["detail"]["through"], minted)

    def test_a_flood_of_refusals_is_counted_and_hides_nobody_else(self):
        self.serve()
        lead = self.lead(deny=["exec:rm *"])
        noisy = [self.token("noisy", lead) for _ in range(2)]
        for token in noisy * 150:
            self.admit(token, 403, command=["rm", "x" * 4000])
        self.admit(self.token("quiet", deny=["exec:rm *"]), 403, command=["rm", "x"])
        self.admit(noisy[0])
        self.post("/v1/audit/checkpoint")
        *kept, last = self.audit("run.refused")
        (flood,) = self.audit("audit.flood")
        self.assertEqual(last["actor"], "quiet")
        self.assertLess(len(json.dumps(kept)), 1.1 * 2**20)
        self.assertEqual(flood["detail"], {"refusals": {"noisy": 300 - len(kept)}})

    def test_retention_by_count_leaves_a_chain_that_verifies(self):
        self.serve("--audit-records", "100")
        worker = self.token()
        for _ in range(2):
            for _ in range(120):
                self.admit(worker)
            self.wait_until(lambda: len(self.audit()) <= 105, "the log is pruned")
            self.assertGreater(self.writ_json("audit", "verify")["first"], 1)
        self.assertGreaterEqual(len(self.audit()), 100)

    def test_retention_by_age(self):
        self.serve("--audit-age", "1s")
        self.wait_until(lambda: not self.audit("server.install"), "the log is pruned")
        self.assertGreater(self.writ_json("audit", "verify")["first"], 1)


class Events(ApiTest):
    def follow(self, query="", by=None, **headers):
        connection = self.connect()
        headers["Authorization"] = f"Bearer {(by or self.admin)['token']}"
        connection.request("GET", "/v1/events" + query, headers=headers)
        return connection.getresponse()

    def next_event(self, stream):
        fields = {}
        while (line := stream.readline().decode()) != "\n" or "data" not in fields:
            self.assertTrue(line, "the stream ended")
            name, _, value = line.partition(": ")
            fields[name] = value.strip()
        return int(fields["id"]), json.loads(fields["data"])

    def test_it_starts_from_now_and_resumes_across_a_restart(self):
        self.token("before")
        stream = self.follow()
        self.assertEqual(stream.headers["Content-Type"], "text/event-stream")
        self.token("first")
        seen, record = self.next_event(stream)
        self.assertEqual((seen, record), (record["sequence"], self.audit("token.mint")[-1]))
        self.restart(15)
        self.admit(self.token("missed"))
        stream = self.follow("?kind=token&after=0", **{"Last-Event-ID": str(seen)})
        self.token("later")
        actors = [self.next_event(stream)[1]["detail"]["actor"] for _ in range(2)]
        self.assertEqual(actors, ["missed", "later"])

    def test_it_needs_the_right_and_ends_with_it(self):
        self.assertEqual(self.follow(by=self.token()).status, 403)
        self.assertEqual(self.follow(**{"Last-Event-ID": "x"}).status, 400)
        reader = self.token("admin", allow=["admin:audit"])
        stream = self.follow(by=reader)
        self.token("seen")
        self.next_event(stream)
        self.revoke(reader)
        self.token("unseen")
        self.assertNotIn(b"unseen", stream.read())


class Observing(ApiTest):
    FLAGS = ("--log-format", "json", "--log-requests")

    def metrics(self, connection=None):
        connection = connection or self.connect()
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()

    def test_metrics_count_what_happened(self):
        worker = self.token()
        run = self.admit(worker)
        self.token("system", status=400)
        for resource in "a.example.com", "b.example.com":
            self.decision(worker, "net", resource)
        lines = self.metrics().splitlines()
        for line in (
            'writ_checks_total{decision="deny"} 2',
            "writ_runs 1",
            "writ_tokens 2",
            'writ_requests_total{method="POST",route="/v1/tokens",outcome="ok"} 1',
            'writ_requests_total{method="POST",route="/v1/tokens",' 'outcome="invalid_request"} 1',
            "writ_store_wait_seconds_count 3",
        ):
            self.assertIn(line, lines)
        inside = self.connect()
        self.exchange(inside, "POST", f"/v1/runs/{run['id']}/confine", run["lease"])
        self.assertIn("inside a sandbox", self.metrics(inside))

    @unittest.skipUnless(shutil.which("promtool"), "promtool is not installed")
    def test_promtool_accepts_them(self):
        self.token()
        result = self.execute("promtool", "check", "metrics", input=self.metrics())
        self.assertEqual(result.stdout + result.stderr, "")

    def test_the_log_is_json_and_holds_no_token(self):
        worker = self.token()
        self.get(f"/v1/tokens/{worker['token']}", worker, 404)
        self.stop_server()
        text = self.server.stderr.read()
        _, shown, stopping = map(json.loads, text.splitlines())
        self.assertEqual(
            {**shown, "time": ""},
            dict(
                time="",
                level="info",
                message="request",
                method="GET",
                route="/v1/tokens/*",
                outcome="not_found",
                actor="worker",
                token=worker["id"],
            ),
        )
        self.assertEqual(stopping["message"], "stopping")
        self.assertNotIn("eyJ", text)
