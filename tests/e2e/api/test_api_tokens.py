"""Minting, delegating, listing, renewing and revoking."""
from api_harness import ApiTest, in_parallel, payload_of


def codes(replies):
    return sorted(reply.get("code", "ok") for reply in replies)


class Mint(ApiTest):
    def test_the_token_object(self):
        token = self.token("api", worktree="api", own=["src/api/**"], deny=["exec:rm *"],
                           ask=["exec:git push *"], ttl_seconds=90, max_runs=3)
        self.assertEqual(token["expires_at"] - token["issued_at"], 90)
        self.assertEqual((token["deny"], token["ask"]), (["exec:rm *"], ["exec:git push *"]))
        self.assertLessEqual({"worktree:api", "branch:writ/api"}, set(token["allow"]))
        self.assertEqual((token["max_runs"], token["max_children"]), (3, None))
        shown = self.get("/v1/whoami", token)
        self.assertEqual({**shown, "token": token["token"]}, token)
        self.assertEqual(self.show(token), shown)

    def test_bad_requests_name_the_cause(self):
        for fields, word in [(dict(actor="system"), "system"), (dict(actor="a b"), "a b"),
                             (dict(preset="all"), "all"), (dict(deny=["exce:rm"]), "exce"),
                             (dict(repo="project"), "absolute"), (dict(home="~"), "absolute"),
                             (dict(ttl_seconds=0), "ttl_seconds"),
                             (dict(ttl_seconds=2 ** 63 - 1), "ttl_seconds")]:
            with self.subTest(fields):
                self.assert_problem(self.token(status=400, **fields), "invalid_request", word)
        for allow in ([f"env:V{n}" for n in range(300)], [f"env:{c * 900}" for c in "ABCDEFGHIJ"]):
            self.assert_problem(self.token(status=413, allow=allow), "too_large")

    def test_a_child_stays_inside_its_parent(self):
        lead = self.lead(only=["write:src/**", "commit:src/**"], ttl_seconds=100)
        child = self.token("a", lead, only=["write:src/api/**/*.c"], ttl_seconds=1000)
        self.assertEqual(child["ancestors"], [lead["id"]])
        self.assertEqual(child["expires_at"], lead["expires_at"])
        self.assertEqual(self.decision(child, "write", "src/api/x/y.c"), "allow")
        self.assertEqual(self.decision(child, "write", "src/web/y.c"), "deny")
        self.assert_problem(self.token("b", lead, 403, allow=["write:docs/**"]), "denied", "docs")
        self.assert_problem(self.token("c", child, 403), "denied", "delegate")

    def test_repo_and_home_are_fixed_by_the_first_token_that_has_them(self):
        root = self.lead(repo=None)
        self.assertEqual((root["repo"], root["home"]), (None, str(self.home)))
        middle = self.lead("m", root, repo="/srv//a/./", home="/elsewhere")
        self.assertEqual((middle["repo"], middle["home"]), ("/srv/a", str(self.home)))
        self.assertEqual(self.token("x", middle)["repo"], "/srv/a")
        self.token("x", middle, repo="/srv/a")
        self.assert_problem(self.token("x", middle, 403, repo="/srv/b"), "denied", "/srv/a")

    def test_depth_is_limited(self):
        token = self.lead()
        for _ in range(16):
            token = self.lead(by=token)
        self.assertEqual(self.decision(token, "exec", "true"), "allow")
        self.assert_problem(self.token(by=token, status=413), "too_large", "16")

    def test_a_delegate_only_lead_passes_on_what_it_cannot_use(self):
        lead = self.lead(delegate_only=True)
        self.admit(lead, 403)
        self.admit(self.token(by=lead))

    def test_a_dry_run_checks_everything_and_keeps_nothing(self):
        lead = self.lead(max_children=2)
        first = self.token("a", lead, own=["src"])
        before = self.audit()
        rehearsed = self.token("a", lead, 200, own=["src"], replace=True, dry_run=True)
        self.assertEqual((rehearsed["id"], rehearsed.get("token")), (None, None))
        self.token("b", lead, 409, own=["src"], dry_run=True)
        self.assertEqual((self.audit(), self.show(lead)["children_used"]), (before, 1))
        self.assert_live(first)

    def test_an_idempotency_key_mints_once_for_each_caller(self):
        lead, other, key = self.lead(), self.lead(), {"Idempotency-Key": "k"}
        replies = in_parallel(lambda _: self.token("a", lead, headers=key), range(8))
        self.restart()
        replies.append(self.token("a", lead, headers=key))
        self.assertEqual(len({reply["token"] for reply in replies}), 1)
        self.assertEqual(self.show(lead)["children_used"], 1)
        self.assert_problem(self.token("b", lead, 409, headers=key), "conflict", "Idempotency-Key")
        self.assertEqual(self.token("a", other, headers=key)["parent"], other["id"])


class Ownership(ApiTest):
    def test_a_conflict_names_the_owner_and_a_path_and_ends_with_the_token(self):
        owner = self.token("api", own=["src/api/**"])
        self.restart()
        problem = self.token("c", status=409, own=["docs", "src/**/*.c"])
        self.assert_problem(problem, "conflict", owner["id"], "(api)", "src/api/")
        self.token("web", own=["src/web/**"])
        self.token("api", own=["src/api/**"], repo="/srv/other")
        self.revoke(owner)
        self.wait_for_expiry(self.token("brief", own=["src/api/**"], ttl_seconds=1))
        self.token("api", own=["src/api/**"])

    def test_ancestors_aside(self):
        lead = self.lead(own=["src/**"])
        self.token("a", lead, own=["src/a/**"])
        self.token("b", lead, 409, own=["src/a/x"])

    def test_a_race_has_one_winner(self):
        replies = in_parallel(lambda n: self.token(f"w{n}", status=None, own=["src"]), range(24))
        self.assertEqual(codes(replies), ["conflict"] * 23 + ["ok"])

    def test_replace_revokes_only_if_the_mint_succeeds(self):
        old = self.lead("api", own=["src/api"])
        self.token("helper", old, own=["src/api/x"])
        self.token("web", own=["src/web"])
        self.token("api", status=409, own=["src"], replace=True)
        self.assert_live(old)

        run = self.admit(old)
        ending = self.supervise(run)
        new = self.token("api", own=["src/api"], replace=True)
        self.assertEqual((new["revoked"], new["runs_ended"]), ([old["id"]], [run["id"]]))
        self.assertIn(new["id"], ending.result()["reason"])

    def test_replace_reaches_neither_strangers_nor_the_caller(self):
        stranger, lead = self.token("api", own=["src"]), self.lead("api")
        self.token("api", lead, 409, own=["src"], replace=True)
        self.assert_live(self.token("api", lead, replace=True), stranger, lead)

    def test_racing_replacements_leave_one_token(self):
        in_parallel(lambda _: self.token("api", own=["src"], replace=True), range(12))
        self.assertEqual(len(self.get("/v1/tokens?actor=api")["tokens"]), 1)


class Budgets(ApiTest):
    def test_agents_that_spawn_agents_stop_at_the_budget_across_a_restart(self):
        root = token = self.lead(max_children=5)
        for count in range(5):
            token = self.lead(by=token, max_children=100)
            if count == 2:
                self.restart()
        self.assert_problem(self.token(by=token, status=403), "over_budget", root["id"])
        self.assertEqual([self.show(each)["children_used"] for each in (root, token)], [5, 0])

    def test_budgets_are_exact_under_concurrency(self):
        lead = self.lead(max_children=7, max_runs=10)
        minted = in_parallel(lambda _: self.token(by=lead, status=None), range(24))
        self.assertEqual(codes(minted), ["ok"] * 7 + ["over_budget"] * 17)
        users = [lead, *(token for token in minted if "id" in token)]
        admitted = in_parallel(lambda token: self.admit(token, None), users * 3)
        self.assertEqual(codes(admitted), ["ok"] * 10 + ["over_budget"] * 14)
        self.restart()
        self.assertEqual(self.show(lead)["runs_used"], 10)
        self.admit(lead, 403)

    def test_children_are_counted_with_no_budget_and_refusals_are_not(self):
        top = self.lead()
        middle = self.lead(by=top, max_children=8)
        lead = self.lead(by=middle)
        minted = in_parallel(lambda _: self.token(by=lead, status=None), range(24))
        self.assertEqual(codes(minted), ["ok"] * 7 + ["over_budget"] * 17)
        self.restart()
        self.assertEqual([self.show(each)["children_used"] for each in (top, middle, lead)],
                         [9, 8, 7])

    def test_a_refusal_spends_nothing(self):
        lead = self.lead(max_runs=1, deny=["exec:rm *"])
        self.admit(lead, 403, command=["rm", "x"])
        self.admit(self.token(by=lead, max_runs=0), 403)
        self.admit(lead)


class Revoke(ApiTest):
    def test_it_ends_the_subtree_in_one_write(self):
        root, other = self.lead(), self.token()
        child = self.lead("child", root)
        grandchild = self.lead("grandchild", child)
        reply = self.revoke(root, reason="done")
        self.assertEqual(reply, {"revoked": [root["id"]], "commits": [], "runs_ended": [],
                                 "runs_unanswered": []})
        self.assert_problem(self.token(by=grandchild, status=401), "revoked", root["id"], "done")
        self.assertEqual(self.show(grandchild)["state"], "revoked")
        self.assert_live(other)
        self.assertEqual(self.revoke(root), reply)
        self.assertEqual([record["subject"] for record in self.audit("token.revoke")], [root["id"]])

    def test_a_token_reaches_only_itself_and_its_subtree(self):
        lead, stranger = self.lead(), self.token("a")
        a, b = self.token("a", lead), self.token("b", lead)
        for target in (lead, b, stranger):
            self.revoke(target, a, 404)
            self.get(f"/v1/tokens/{target['id']}", a, 404)
        self.assertEqual(self.post("/v1/tokens/revoke", lead, actor="a")["revoked"], [a["id"]])
        self.revoke(b, b)
        self.assert_dead(b, "revoked")
        self.assert_live(lead, stranger)
        self.revoke(stranger, self.token("admin", allow=["admin:tokens"]))
        self.assert_dead(stranger, "revoked")

    def test_expired_tokens_leave_memory_and_stay_on_record(self):
        lead = self.lead()
        kept = [self.token() for _ in range(40)]
        children = [self.token(by=lead) for _ in range(200)]
        self.post(f"/v1/tokens/{lead['id']}/renew", ttl_seconds=1)
        self.wait_until(lambda: self.get("/v1/server")["loaded_tokens"] == 41, "they are swept")
        for _ in range(2):
            self.assert_live(*kept)
            self.assert_dead(children[0], "expired")
            self.assertEqual(self.show(children[0])["state"], "expired")
            self.restart()
        self.assertEqual(self.revoke(lead)["revoked"], [lead["id"]])


class Listing(ApiTest):
    def ids(self, query, by=None):
        found, after = [], ""
        while after is not None:
            page = self.get(f"/v1/tokens?limit=2&after={after}&{query}", by)
            self.assertLessEqual(len(page["tokens"]), 2)
            found, after = found + [token["id"] for token in page["tokens"]], page["next"]
        return found

    def test_pages_filters_and_scope(self):
        admin, lead = self.get("/v1/whoami"), self.lead()
        stranger = self.token("a")
        mine = [self.token(actor, lead) for actor in "abab"]
        self.revoke(mine[0])
        for query, by, expected in [
            ("", None, [admin, lead, stranger, *mine[1:]]),
            ("state=all", None, [admin, lead, stranger, *mine]),
            ("state=live", lead, [lead, *mine[1:]]),
            ("state=all", lead, [lead, *mine]),
            ("actor=a", None, [stranger, mine[2]]),
            ("actor=a&state=all", lead, [mine[0], mine[2]]),
            ("actor=%27+OR+1&state=all", None, []),
        ]:
            with self.subTest(query):
                self.assertEqual(self.ids(query, by), [token["id"] for token in expected])


class Amend(ApiTest):
    def amend(self, token, verb, by=None, status=200, **body):
        return self.post(f"/v1/tokens/{token['id']}/{verb}", by, status, **body)

    def test_renew_signs_the_same_id_within_the_parent(self):
        lead = self.lead(ttl_seconds=500)
        child = self.token(by=lead, ttl_seconds=100, max_runs=1)
        self.as_run(self.admit(child), "finish")
        renewed = self.amend(child, "renew", lead, ttl_seconds=9000)
        claims = payload_of(renewed["token"])
        self.assertEqual((claims["jti"], claims["exp"]), (child["id"], lead["expires_at"]))
        self.admit(renewed, 403)
        self.assertEqual(self.get("/v1/whoami", child)["expires_at"], lead["expires_at"])
        self.revoke(child)
        self.assert_dead(child, "revoked")
        self.assert_dead(renewed, "revoked")

    def test_grant_stays_within_the_parent_and_reaches_older_copies(self):
        lead = self.lead(allow=["net:*.example.com"])
        child = self.token(by=lead)
        self.assertEqual(self.decision(child, "net", "a.example.com:443"), "deny")
        self.amend(child, "grant", lead, allow=["net:a.example.com"])
        self.restart()
        self.assertEqual(self.decision(child, "net", "a.example.com:443"), "allow")
        for by in (lead, None):
            self.assert_problem(self.amend(child, "grant", by, 403, allow=["net:example.org"]),
                                "denied", "example.org")

    def test_only_from_above_and_only_while_alive(self):
        lead = self.lead()
        child, deputy = self.token(by=lead), self.token("admin", allow=["admin:tokens"])
        expired = self.token(ttl_seconds=1)
        for verb, body in [("renew", {}), ("grant", {"allow": ["exec:ls"]})]:
            self.amend(child, verb, child, 403, **body)
            self.amend(deputy, verb, deputy, 403, **body)
            self.amend(self.get("/v1/whoami"), verb, deputy, 403, **body)
            self.amend(lead, verb, child, 404, **body)
            self.amend(child, verb, deputy, **body)
        self.revoke(lead)
        self.wait_for_expiry(expired)
        for dead in (child, expired):
            self.assert_problem(self.amend(dead, "renew", status=409), "conflict", "stays dead")
            self.amend(dead, "grant", status=409, allow=["exec:ls"])
