"""Random histories, played on a real server and on model.py, which must agree after each step.

WRIT_TEST_SEED is the first seed, and WRIT_TEST_MODEL_SEEDS says how many to play.
"""
import collections
import json
import os
import random
import shutil

from api_harness import ApiTest
from clock import Clock
from harness import PATIENCE_S, write
from model import (ACTORS, ADMIN, ALLOW, ASK, DENY, REPOS, WORLD, Model, Refused, matched, members)

FIRST_SEED = int(os.environ.get("WRIT_TEST_SEED", "1"), 0)
SEEDS = int(os.environ.get("WRIT_TEST_MODEL_SEEDS", "3"))
STEPS = 200
START = 1_800_000_000
CONNECTIONS = 3  # so that more than one of the server's threads answers
WATCHED = 4  # questions for each token that are asked again after every step

# The widest comes first.
PATH_PATTERNS = ["**", "src", "src/**", "src/api", "src/*.c", "**/*.c", "*/api"]
NAME_PATTERNS = ["*", "a*", "ab*", "ab", "*z", "a*z", "b*"]
PATTERNS = {
    "read": PATH_PATTERNS, "write": PATH_PATTERNS, "app.use": NAME_PATTERNS,
    "tool": [*NAME_PATTERNS, "@kit", "@kit"],
    "exec": ["*", "git *", "git push *", "git push", "make", "make *"],
    "secret": ["*", "a", "a*", "a GET /**", "a* * /src/**", "a GET /src", "a GET /src/*/**",
               "a GET /src/**", "* POST /*/api", "a POST /src/api", "ab * /**/api"],
    "delegate": ["*", "worker-*", "worker-1", "web"],
    "admin": ["tokens"],
}
BRACED = {"write": "{src/api,**/*.c}", "tool": "{a,b}*", "exec": "{git push,make} *",
          "secret": "a {POST,PUT} /src/**"}
WIDEST = [(ALLOW, action, patterns[0]) for action, patterns in PATTERNS.items()]

# What the test must come across, or it has gone blunt.
EXPECTED = {
    "check": "allow ask deny expired revoked",
    "delegate": "done denied needs_approval",
    "grant": "done denied not_found",
    "answer changed by": "advance change_policy revoke grant approve",
}


def spelled(rights, effect):
    return [f"{action}:{pattern}" for its_effect, action, pattern in rights if its_effect == effect]


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def right(self, effect=None):
        action = self.choice([*PATTERNS][:None if effect == ALLOW else -1])
        effect = effect or self.choice([ALLOW, ALLOW, ASK, ASK, DENY])
        braced = [BRACED[action]] if effect == DENY and action in BRACED else []
        return effect, action, self.choice(PATTERNS[action] + braced)

    def repos(self, probability):
        key = self.choice(["repo", "except_repo"])
        return {key: [self.choice(REPOS)]} if self.chance(probability) else {}

    def policy(self):
        sets = {"crew": self.sample(["lead", "web", "worker-*"], self.randint(1, 2))}
        if self.chance(0.8):
            sets["kit"] = self.sample(NAME_PATTERNS, 2)
        rules = [("*", right) for right in WIDEST if self.chance(0.93)]
        rules += [(self.choice(["*", "@crew", "worker-*", *ACTORS]), self.right())
                  for _ in range(self.randrange(8))]
        rules = [{"effect": effect, "actor": actor, "action": action, "resource": pattern,
                  **self.repos(0.03 if effect == ALLOW else 0.3),
                  **({"except": [self.choice(["web", "@crew"])]} if self.chance(0.1) else {})}
                 for actor, (effect, action, pattern) in rules
                 if pattern != "@kit" or "kit" in sets]
        rules.append({"effect": ALLOW, "actor": "admin", "action": "admin", "resource": "*"})
        self.shuffle(rules)
        return {"sets": sets, "rules": rules}


class History:
    """One seed's steps. Each method named in WEIGHTS takes one, on the server and on the model."""

    WEIGHTS = dict(mint=10, delegate=30, grant=12, renew=10, revoke=4, revoke_actor=2, unblock=2,
                   change_policy=8, advance=7, restart=2, approve=8, withdraw=2, change_keys=1)

    def __init__(self, test, seed):
        self.test, self.dice, self.model = test, Dice(seed), Model(START)
        self.log, self.flags, self.connections = [], [], []
        self.ids, self.copies, self.watched, self.answers = {}, {}, {}, {}

    def play(self):
        self.test.clock.set(START)
        self.start()
        self.step = "change_policy"
        self.apply(self.dice.policy())
        for self.step in self.dice.choices([*self.WEIGHTS], self.WEIGHTS.values(), k=STEPS):
            if not self.model.live():
                self.step = "mint"
            getattr(self, self.step)()
            self.compare_answers()
            self.compare_tokens("live", self.model.live())
        self.compare_tokens("all", self.model.tokens)

    # The server

    def start(self):
        self.test.serve(*self.flags)
        self.connections = [self.test.connect() for _ in range(CONNECTIONS)]

    def stop(self, signal_number):
        self.test.server.send_signal(signal_number)
        self.test.server.communicate(timeout=PATIENCE_S)
        for connection in self.connections:
            connection.close()

    def call(self, bearer, method, path, body=None):
        """As any copy of the bearer. Not through the harness, whose checks would take the time."""
        jwt = self.dice.choice(self.copies[bearer]) if bearer else self.test.admin_token()
        connection = self.dice.choice(self.connections)
        connection.request(method, path, None if body is None else json.dumps(body).encode(),
                           {"Authorization": f"Bearer {jwt}"})
        return json.loads(connection.getresponse().read())

    def both(self, operation, bearer, route, body):
        """Gives the model's result and the server's reply, or None if both refuse."""
        method, path = route.split()
        shown = f"{bearer or 'admin'}: {route} {json.dumps(body)}"
        self.log.append(shown)
        reply = self.call(bearer, method, path.format_map(self.ids), body)
        outcome = reply.get("code", "done")
        self.log[-1] += f" -> {outcome}"
        self.test.seen[self.step][outcome] += 1
        try:
            result = operation()
        except Refused as refusal:
            self.test.assertIn(outcome, refusal.codes, reply.get("detail"))
            return None
        self.test.assertEqual(outcome, "done", reply.get("detail"))
        return result, reply

    # Comparing

    def compare_answers(self):
        for token, questions in list(self.watched.items()):
            if self.dice.chance(0.2):
                questions[self.dice.randrange(WATCHED)] = self.question(token)
            for question in questions:
                self.compare_answer(token, question)
            if self.model.causes_of_death(token):
                del self.watched[token]
        for approval in self.model.approvals:
            self.compare_answer(approval.token, approval.question)
        self.model.approvals = [each for each in self.model.approvals if each.token in self.watched]
        for token in self.dice.choices(self.model.tokens, k=2) if self.model.tokens else []:
            self.compare_answer(token, self.question(token))

    def compare_answer(self, token, question):
        reply = self.call(token, "POST", "/v1/check", dict(zip(("action", "resource"), question)))
        answer = reply.get("decision") or reply["code"]
        try:
            expected = {self.model.check(token, *question)}
        except Refused as refusal:
            expected = refusal.codes
        self.test.assertIn(answer, expected, f"{token} asks {question}: {reply}")
        self.test.seen["check"][answer] += 1

        # A cache that missed this kind of step would have repeated the last answer.
        steps, last = self.answers.get((token, question), (None, None))
        if steps == len(self.log) - 1 and last != answer:
            self.test.seen["answer changed by"][self.step] += 1
        self.answers[token, question] = len(self.log), answer

    def compare_tokens(self, state, tokens):
        listed = self.call(ADMIN, "GET", f"/v1/tokens?state={state}&limit=1000")["tokens"]
        names = {id: name for name, id in self.ids.items()}
        live = self.model.live()
        self.test.assertEqual(
            [(names[each["id"]], each["state"] == "live", each["expires_at"], each["children_used"])
             for each in listed if each["actor"] != "admin"],
            [(each.name, each in live, each.ends_at, each.children_used) for each in tokens])

    # Choosing

    def some_token(self):
        return self.dice.choice(self.model.tokens if self.dice.chance(0.1) else self.model.live())

    def some_target(self):
        """A bearer and a token, mostly one that it has a say over."""
        token = self.some_token()
        if self.dice.chance(0.25):
            return self.some_token(), token
        return self.dice.choice([ADMIN, *token.lineage[1:] * 2]), token

    def some_rights(self, parent, actor, repo, count, effect=None):
        """Mostly ones that fit, or few tokens would ever be minted."""
        rights = [self.dice.right(effect) for _ in range(count)]
        if effect is None:
            rights += [right for right in WIDEST[:-1] if self.dice.chance(0.4)]
            rights += [(ALLOW, "delegate", "*")] * self.dice.chance(0.6)
            rights += [WIDEST[-1]] * self.dice.chance(0.1)
        return [right for right in rights
                if not self.model.misfits(parent, actor, repo, [right])
                or self.dice.chance(0.08)]

    def some_ttl(self):
        return self.dice.choice([1, 30, 100, 300, 1000, 3600, 3600])

    def question(self, token):
        """Mostly about something that the token or an ancestor names."""
        rights = [right for each in token.lineage for right in each.rights]
        _, action, pattern = self.dice.choice([*rights, self.dice.right()])
        return self.question_about(action, pattern)

    def question_about(self, action, pattern):
        pattern = self.dice.choice(members(pattern, self.model.policy["sets"]) or ["*"])
        resource = self.dice.choice(sorted(matched(action, pattern)))
        if action in ("read", "write"):
            action = self.dice.choice(["read", "write"])
        if action == "exec" and self.dice.chance(0.3):
            resource += " && " + self.dice.choice(WORLD["exec"])
        return action, resource

    # The steps

    def mint(self, parent=ADMIN):
        dice, actor = self.dice, self.dice.choice(ACTORS)
        repo = (parent and parent.repo) or dice.choice([None, *REPOS])
        rights = self.some_rights(parent, actor, repo, dice.randrange(6))
        rare = dict(unlisted=ASK, delegate_only=True, max_children=dice.randint(1, 3), replace=True)
        options = {name: value for name, value in rare.items() if dice.chance(0.12)}
        options.update(ttl_seconds=self.some_ttl(), repo=repo)
        preset = dice.choice(["none", "none", "read-only", "workspace"])
        body = {"actor": actor, "preset": preset, **options,
                **{effect: spelled(rights, effect) for effect in (ALLOW, ASK, DENY)}}
        if done := self.both(lambda: self.model.mint(parent, actor, rights, **options),
                             parent, "POST /v1/tokens", body):
            token, reply = done
            self.take_preset(token, preset, reply)
            self.log[-1] += f": {token}"
            self.ids[token.name], self.copies[token] = reply["id"], [reply["token"]]
            self.watched[token] = [self.question(token) for _ in range(WATCHED)]

    def take_preset(self, token, preset, reply):
        """How a preset is cut down is the server's choice, so long as what is left fits."""
        actions = {"none": [], "read-only": ["exec", "read"],
                   "workspace": ["exec", "read", "write"]}[preset]
        bounds = token.parent, token.actor, token.repo
        for right in ((effect, *each.split(":", 1)) for effect in (ALLOW, ASK)
                      for each in reply[effect]):
            if right[1] in WORLD and right not in token.rights:
                self.test.assertIn(right[1], actions)
                self.test.assertFalse(self.model.misfits(*bounds, [right]), right)
                token.rights.append(right)
        for right in ((ALLOW, action, PATTERNS[action][0]) for action in actions):
            if not self.model.misfits(*bounds, [right]):
                self.test.assertIn(right, token.rights)

    def delegate(self):
        self.mint(max(self.some_token(), self.some_token(),
                      key=lambda token: (ALLOW, "delegate", "*") in token.rights))

    def grant(self):
        bearer, token = self.some_target()
        rights = (self.some_rights(token.parent, token.actor, token.repo, 2, ALLOW)
                  or [self.dice.right(ALLOW)])
        question = self.question_about(*rights[0][1:])
        self.compare_answer(token, question)
        if done := self.both(lambda: self.model.grant(bearer, token, rights), bearer,
                             f"POST /v1/tokens/{{{token}}}/grant", {ALLOW: spelled(rights, ALLOW)}):
            self.copies[token].append(done[1]["token"])
            self.watched[token][0] = question

    def renew(self):
        (bearer, token), ttl = self.some_target(), self.some_ttl()
        if done := self.both(lambda: self.model.renew(bearer, token, ttl), bearer,
                             f"POST /v1/tokens/{{{token}}}/renew", {"ttl_seconds": ttl}):
            self.copies[token].append(done[1]["token"])

    def revoke(self):
        bearer, token = self.some_target()
        self.both(lambda: self.model.revoke(bearer, token), bearer,
                  f"POST /v1/tokens/{{{token}}}/revoke", {})

    def revoke_actor(self):
        (bearer, token), block = self.some_target(), self.dice.chance(0.25)
        if done := self.both(lambda: self.model.revoke_actor(bearer, token.actor, block), bearer,
                             "POST /v1/tokens/revoke", {"actor": token.actor, "block": block}):
            self.test.assertCountEqual(done[1]["revoked"], [self.ids[t.name] for t in done[0]])

    def unblock(self):
        actor = self.dice.choice(sorted(self.model.blocked) or ACTORS)
        self.both(lambda: self.model.unblock(actor), ADMIN, f"DELETE /v1/blocks/{actor}", None)

    def change_policy(self):
        policy = self.dice.policy()
        if self.dice.chance(0.1):
            policy["rules"] = [rule for rule in policy["rules"] if rule["action"] != "admin"]
        self.apply(policy)

    def apply(self, policy):
        self.both(lambda: self.model.apply(policy), ADMIN, "PUT /v1/policy", policy)

    def advance(self):
        """Often to the very second at which a token ends, or to the one before."""
        left = min(token.ends_at for token in self.model.live()) - self.model.now
        seconds = self.dice.choice([left, left - 1, self.dice.randint(1, 100)])
        self.log.append(f"the clock advances by {seconds} s")
        self.test.clock.move(seconds)
        self.model.now += seconds
        self.test.seen[self.step]["done"] += 1

    def restart(self):
        signal_number = self.dice.choice([9, 15])
        self.log.append(f"the server is restarted after signal {signal_number}")
        self.stop(signal_number)
        if self.dice.chance(0.3):
            self.model.managed = self.dice.policy()
            text = json.dumps(self.model.managed)
            self.flags = ["--managed-policy", write(self.test.scratch / "managed.json", text)]
            self.log[-1] += f", under the managed policy {text}"
        self.start()
        self.compare_tokens("all", self.model.tokens)
        self.test.seen[self.step]["done"] += 1

    def approve(self):
        asks = [(token, question) for token, questions in self.watched.items()
                for question in questions if self.model.check(token, *question) == ASK]
        if not asks:
            return
        token, question = self.dice.choice(asks)
        approver = self.dice.choice([ADMIN, token, *token.lineage[1:] * 2])
        asked = self.call(token, "POST", "/v1/approvals",
                          dict(zip(("action", "resource"), question)))
        name = f"a{len(self.log)}"
        self.ids[name] = asked["approval"]["id"]
        if done := self.both(lambda: self.model.approve(approver, token, question), approver,
                             f"POST /v1/approvals/{{{name}}}/approve", {"scope": "token"}):
            done[0].name = name
        else:
            self.call(token, "POST", f"/v1/approvals/{self.ids[name]}/withdraw", {})
        self.log[-1] += f": {token} asked {question}"

    def withdraw(self):
        if self.model.approvals:
            approval = self.dice.choice(self.model.approvals)
            self.both(lambda: self.model.withdraw(approval), ADMIN,
                      f"POST /v1/approvals/{{{approval.name}}}/withdraw", {})
            self.compare_answer(approval.token, approval.question)

    def change_keys(self):
        keys = self.call(ADMIN, "GET", "/v1/keys")["keys"]
        key = self.dice.choice([n for n in range(len(keys)) if n not in self.model.revoked_keys])
        self.ids[f"k{key}"] = keys[key]["id"]
        if self.dice.chance(0.6):
            self.both(self.model.rotate_key, ADMIN, "POST /v1/keys/rotate", {})
        else:
            self.both(lambda: self.model.revoke_key(key), ADMIN,
                      f"POST /v1/keys/{{k{key}}}/revoke", {})


class ModelTest(ApiTest):
    FLAGS = None

    def test_the_server_does_what_the_model_does(self):
        self.clock = Clock(self, stopped=True)
        self.env.update(self.clock.env)
        self.seen = collections.defaultdict(collections.Counter)
        for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
            history = History(self, seed)
            try:
                history.play()
            except Exception as error:
                steps = "\n".join(f"{n:4} {line}" for n, line in enumerate(history.log, 1))
                raise AssertionError(f"\n{steps}\nWRIT_TEST_SEED={seed}: {error}") from error
            history.stop(15)
            shutil.rmtree(self.writ_home)

        if "WRIT_TEST_MODEL_SEEDS" in os.environ:
            for kind, counts in sorted(self.seen.items()):
                print(f"{kind}:", ", ".join(f"{n} {what}" for what, n in counts.most_common()))
        missing = [(kind, outcome) for kind, outcomes in EXPECTED.items()
                   for outcome in outcomes.split() if not self.seen[kind][outcome]]
        self.assertEqual(missing, [], "these never came up")
