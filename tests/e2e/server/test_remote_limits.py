"""Rate limits. A period of an hour keeps the counts exact however slow the machine is."""
import http.client

from api_harness import ApiTest, in_parallel


class Limits(ApiTest):
    FLAGS = ("--listen", "127.0.0.1:0", "--rate-limit", "20/1h", "--failure-limit", "3/1h")

    def statuses(self, bearer, count, connection=None, path="/v1/whoami"):
        connection = connection or self.connect()
        return [self.exchange(connection, "GET", path, bearer)[0].status for _ in range(count)]

    def test_a_token_gets_its_count_exactly_and_others_are_untouched(self):
        lead = self.lead()
        busy, quiet = self.token("busy", lead), self.token("quiet", lead)
        statuses = sum(in_parallel(lambda _: self.statuses(busy["token"], 10), range(8)), [])
        self.assertEqual((statuses.count(200), statuses.count(429)), (20, 60))
        response, problem = self.exchange(self.connect(), "GET", "/v1/whoami", busy["token"])
        self.assert_problem(problem, "rate_limited", "--rate-limit")
        self.assertEqual(response.headers["Retry-After"], str(problem["retry_after"]))
        self.assertIn(problem["retry_after"], range(1, 181))
        self.assert_live(lead, quiet)
        self.assertIn("try again in", self.writ("whoami", token=busy["token"], status=3).stderr)

    def test_leases_and_revocations_are_never_limited(self):
        lead = self.lead()
        children = [self.token(name, lead) for name in "abc"]
        runs = [self.admit(child) for child in children]
        for token in (lead, *children):
            self.assertEqual(self.statuses(token["token"], 21)[-1], 429)
        self.statuses("forged", 5)
        self.assertEqual({self.lease(runs[0])["state"] for _ in range(30)}, {"live"})

        endings = [self.supervise(run) for run in runs]
        self.writ("kill", runs[0]["id"], token=lead["token"])
        self.writ("token", "revoke", children[1]["id"], token=lead["token"])
        self.writ("token", "revoke", "--actor", "c", token=lead["token"])
        self.assertEqual([end.result()["state"] for end in endings], ["killed", *["revoked"] * 2])

    def test_no_verb_that_takes_power_away_is_limited(self):
        self.writ("secret", "set", "api", "--url", "https://example.com", input="k" * 20)
        key = self.get("/v1/keys")["keys"][0]["id"]
        self.assertEqual(self.statuses(self.admin_token(), 21)[-1], 429)
        for words in (("policy", "add", "deny", "exec:rm *"), ("policy", "rollback"),
                      ("policy", "remove", "allow", "net:*"), ("secret", "rm", "api"),
                      ("token", "revoke", "--all"), ("key", "revoke", "--", key)):
            with self.subTest(words):
                self.writ(*words)
        self.assertEqual(set(self.statuses(self.admin_token(), 21)), {200, 429})  # a new one
        self.writ("server", "stop")

    def test_failures_count_by_address_and_lock_nobody_out(self):
        token = self.token()
        self.post(f"/v1/tokens/{token['id']}/renew", ttl_seconds=999)  # its text is now an old copy
        port = int(self.get("/v1/server")["listen"][0].rpartition(":")[2])
        one, other = (http.client.HTTPConnection("127.0.0.1", port, source_address=(host, 0))
                      for host in ("127.0.0.2", "127.0.0.3"))
        self.addCleanup(one.close)
        self.addCleanup(other.close)
        self.assertEqual(self.statuses("forged", 4, one), [401, 401, 401, 429])
        self.assertEqual(self.statuses("forged", 1, other), [401])
        self.assertEqual(self.statuses(token["token"], 1, one), [200])
        self.assertEqual(self.statuses(None, 1, one), [401])
        self.assertEqual(self.statuses(None, 1, one, "/healthz"), [200])

    def test_a_dead_token_cannot_fill_the_audit_log_or_hide_another(self):
        first, second = self.token("a"), self.token("b")
        self.revoke(first)
        self.revoke(second)
        problems = [self.admit(first, status=None) for _ in range(10)]
        self.assertEqual([each["status"] for each in problems], [401] * 3 + [429] * 7)
        self.assertIn("revoked", problems[-1]["detail"])
        self.admit(second, status=401)
        self.assertEqual([record["actor"] for record in self.audit("run.refused")], list("aaab"))

    def test_refused_uses_do_not_spend_a_tokens_allowance(self):
        token = self.token()
        self.assertEqual(set(self.statuses(token["token"], 30, path="/v1/policy")), {403, 429})
        self.assertEqual(self.statuses(token["token"], 20), [200] * 20)


class Options(ApiTest):
    FLAGS = None

    def test_writ_waits_a_short_limit_out(self):
        self.serve("--rate-limit", "1/1s")
        self.writ("token", "mint", "a", token=self.admin_token())  # two calls

    def test_rates_that_are_refused(self):
        for rate in ("", "10", "0/1s", "-1/1s", "10/", "10/1ms", "10/2d", "9999999/1s"):
            result = self.execute("writd", "--rate-limit", rate, status=2)
            self.assertIn("COUNT/PERIOD", result.stderr)
