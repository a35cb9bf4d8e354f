"""What the manual promises about tokens, with no server. test_model.py holds writd to it.

It follows the manual on rights, the API, the policy, approvals and keys, and shares no method with
the C: a pattern is the set of those resources of a small world that it matches, so containment is
a comparison of sets. Nothing is cached but those sets.
"""
import dataclasses
import functools
import itertools
import re

DENY, ASK, ALLOW = EFFECTS = ("deny", "ask", "allow")
ACTORS = ("lead", "web", "worker-1", "worker-2")
REPOS = ("/srv/a", "/srv/b")


def words(parts, joint, longest):
    return [joint.join(choice) for length in range(1, longest + 1)
            for choice in itertools.product(parts, repeat=length)]


# No pattern names `q`. It stands for all other text, so patterns that differ at all differ here.
PATHS = words(["src", "api", "q", "q.c"], "/", 3)
NAMES = words("abzq", "", 3)
WORLD = {
    "read": PATHS, "write": PATHS, "tool": NAMES, "app.use": NAMES,
    "exec": ["git", "git q", "git push", "git push q", "make", "make q", "q"],
    "delegate": [*ACTORS, "worker-q", "q"],
    "secret": [name + route for name in ("a", "ab", "q") for route in ("", *(
        f" {method} /{path}" for method in ("GET", "POST", "PUT")
        for path in ("", *words(["src", "api", "q"], "/", 3))))],
    "admin": ["tokens"],
}


@functools.cache
def matched(action, pattern):
    if braces := re.fullmatch(r"(.*)\{(.*)\}(.*)", pattern):  # only denies have them
        return frozenset().union(*(matched(action, braces[1] + choice + braces[3])
                                   for choice in braces[2].split(",")))
    if action in ("read", "write"):
        expression, lead = of_path(f"{pattern}/**"), "/"
    elif action == "secret":
        name, _, route = pattern.partition(" ")
        method, _, path = route.partition(" /")
        rest = f" {wild(method, '[A-Z]+')} (?=/){of_path(path)}/?" if route else "( .*)?"
        expression, lead = wild(name, "[a-z]*") + rest, ""
    elif action == "exec" and pattern.endswith(" *"):
        expression, lead = wild(pattern[:-2], ".*") + "( .*)?", ""
    else:
        expression, lead = wild(pattern, ".*"), ""
    return frozenset(each for each in WORLD[action] if re.fullmatch(expression, lead + each))


def of_path(pattern):
    return "".join("(/[^/]+)*" if segment == "**" else "/(?=.)" + wild(segment, "[^/]*")
                   for segment in pattern.split("/"))


def wild(pattern, star):
    return star.join(map(re.escape, pattern.split("*")))


def members(pattern, sets):
    return sets.get(pattern[1:], []) if pattern.startswith("@") else [pattern]


def strictest(effects):
    return min(effects, key=EFFECTS.index)


@dataclasses.dataclass
class Layer:
    """The rights of one token, or of one policy for one actor: (effect, action, pattern)."""

    rights: list
    sets: dict
    unlisted: str = DENY
    unsure: list = ()  # asks that may be for another repository: they hold back, and give nothing

    def named(self, effect, action):
        return {resource for right in self.rights if right[:2] == (effect, action)
                for pattern in members(right[2], self.sets)
                for resource in matched(action, pattern)}

    def allowed(self, action):
        implied = self.named(ALLOW, "write") if action == "read" else set()
        return self.named(ALLOW, action) | implied

    def lost_a_set(self, action):
        return any(effect != ALLOW and its_action == action and not members(pattern, self.sets)
                   for effect, its_action, pattern in self.rights)

    def decide(self, action, resource):
        if self.lost_a_set(action) or resource in self.named(DENY, action):
            return DENY
        effect = (ASK if resource in self.named(ASK, action) else
                  ALLOW if resource in self.allowed(action) else self.unlisted)
        held_back = [each for each in (DENY, ASK)
                     if action == "write" and resource in self.named(each, "read")]
        if self.unsure and Layer(self.unsure, self.sets, ALLOW).decide(action, resource) == ASK:
            held_back.append(ASK)
        return strictest([effect, *held_back])

    def can_pass_on(self, effect, action, resources):
        if effect == ALLOW:
            return resources <= self.allowed(action)
        return self.unlisted == ASK or resources <= self.allowed(action) | self.named(ASK, action)


@dataclasses.dataclass(eq=False)
class Token:
    name: str
    actor: str
    parent: "Token"
    rights: list
    expires_at: int
    keys: set
    repo: str = None
    unlisted: str = DENY
    delegate_only: bool = False
    max_children: int = None
    children_used: int = 0
    revoked: bool = False

    @property
    def lineage(self):
        return [self, *(self.parent.lineage if self.parent else [])]

    @property
    def ends_at(self):
        return min(each.expires_at for each in self.lineage)

    def __repr__(self):
        return self.name


@dataclasses.dataclass(eq=False)
class Approval:
    token: Token
    question: tuple
    approver: Token
    key: int  # which signed the admin.token of the day


class Refused(Exception):
    """The manual gives no order to the checks, so any of `codes` is a right answer."""

    def __init__(self, codes):
        self.codes = set(codes)


def refuse(codes):
    if codes:
        raise Refused(codes)


ADMIN = None  # as a bearer: admin.token, which is nobody's ancestor


class Model:
    """Each operation either changes the model or raises Refused."""

    def __init__(self, now):
        self.now = now
        self.tokens, self.approvals, self.blocked = [], [], set()
        self.policy = self.managed = None
        self.signing_key, self.revoked_keys = 0, set()

    # Life

    def causes_of_death(self, token):
        lineage = token.lineage if token else []
        return ({"revoked" for each in lineage if each.revoked or each.keys & self.revoked_keys} |
                {"unknown_key" for each in lineage[:1] if each.keys & self.revoked_keys} |
                {"expired" for each in lineage if self.now >= each.expires_at})

    def live(self):
        return [token for token in self.tokens if not self.causes_of_death(token)]

    # Decisions

    def ceilings(self, actor, repo):
        def binds(rule, sets):
            def among(patterns):
                return any(actor in matched("delegate", member)
                           for pattern in patterns for member in members(pattern, sets))
            return among([rule["actor"]]) and not among(rule.get("except", []))

        def layer(policy):
            rights, unsure = [], []
            for rule in (rule for rule in policy["rules"] if binds(rule, policy["sets"])):
                right = rule["effect"], rule["action"], rule["resource"]
                if not repo and ("repo" in rule or "except_repo" in rule):
                    {DENY: rights, ASK: unsure, ALLOW: []}[rule["effect"]].append(right)
                elif repo in rule.get("repo", [repo]) and repo not in rule.get("except_repo", []):
                    rights.append(right)
            return Layer(rights, policy["sets"], unsure=unsure)

        return [layer(policy) for policy in (self.policy, self.managed) if policy]

    def layers(self, token, repo):
        return [layer for each in (token.lineage if token else []) for layer in
                [Layer(each.rights, self.policy["sets"], each.unlisted),
                 *self.ceilings(each.actor, repo)]]

    def could_hand_down(self, token, repo, action, resource):
        parts = resource.split(" && ") if action == "exec" else [resource]
        return strictest(layer.decide(action, part)
                         for layer in self.layers(token, repo) for part in parts)

    def decide(self, token, action, resource, repo=None):
        """Before any approval."""
        if token.delegate_only and action != "delegate":
            return DENY
        return self.could_hand_down(token, token.repo or repo, action, resource)

    def check(self, token, *question):
        refuse(self.causes_of_death(token))
        decision = self.decide(token, *question)
        lifted = any(each.token is token and each.question == question and self.stands(each)
                     for each in self.approvals)
        return ALLOW if decision == ASK and lifted else decision

    def obstacles(self, bearer, *question):
        decision = ALLOW if bearer is ADMIN else self.decide(bearer, *question)
        return {ALLOW: set(), ASK: {"needs_approval"}, DENY: {"denied"}}[decision]

    def sees(self, bearer, token):
        return bearer in token.lineage or not self.obstacles(bearer, "admin", "tokens")

    def misfits(self, parent, actor, repo, rights):
        """Why these rights cannot be named for a token of `actor` below `parent`."""
        codes, bounds = set(), self.layers(parent, repo) + self.ceilings(actor, repo)
        for effect, action, pattern in rights:
            resources = Layer([(ALLOW, action, pattern)], self.policy["sets"]).named(ALLOW, action)
            if not resources:
                codes.add("invalid_request")  # an unknown set
            if effect != DENY and not all(each.can_pass_on(effect, action, resources)
                                          for each in bounds):
                codes.add("denied")
        return codes

    # Tokens

    def mint(self, bearer, actor, rights, ttl_seconds, repo, replace=False, **options):
        refuse(self.causes_of_death(bearer))
        ancestors = bearer.lineage if bearer else []
        codes = self.misfits(bearer, actor, repo, rights)
        codes |= self.obstacles(bearer, "delegate", actor, repo)
        if actor in self.blocked:
            codes.add("denied")
        if any(each.children_used == each.max_children for each in ancestors):
            codes.add("over_budget")
        refuse(codes)

        for earlier in self.live_of(actor, bearer) if replace else []:
            earlier.revoked |= earlier not in ancestors
        for each in ancestors:
            each.children_used += 1
        token = Token(f"t{len(self.tokens)}", actor, bearer, list(rights),
                      self.expiry(bearer, ttl_seconds), {self.signing_key}, repo, **options)
        self.tokens.append(token)
        return token

    def expiry(self, parent, ttl_seconds):
        return min([self.now + ttl_seconds, *([parent.ends_at] if parent else [])])

    def live_of(self, actor, bearer):
        return [each for each in self.live() if each.actor == actor and self.sees(bearer, each)]

    def sign_again(self, bearer, token, rights):
        refuse(self.causes_of_death(bearer))
        refuse(set() if self.sees(bearer, token) else {"not_found"})
        codes = self.misfits(token.parent, token.actor, token.repo, rights)
        if bearer and token in bearer.lineage:
            codes.add("denied")
        if self.causes_of_death(token):
            codes.add("conflict")
        refuse(codes)
        token.keys.add(self.signing_key)

    def renew(self, bearer, token, ttl_seconds):
        self.sign_again(bearer, token, [])
        token.expires_at = self.expiry(token.parent, ttl_seconds)

    def grant(self, bearer, token, rights):
        self.sign_again(bearer, token, rights)
        token.rights += rights

    def revoke(self, bearer, token):
        refuse(self.causes_of_death(bearer))
        refuse(set() if self.sees(bearer, token) else {"not_found"})
        token.revoked = True

    def revoke_actor(self, bearer, actor, block):
        refuse(self.causes_of_death(bearer))
        refuse(self.obstacles(bearer, "admin", "tokens") if block else set())
        ended = self.live_of(actor, bearer)
        for token in ended:
            token.revoked = True
        if block:
            self.blocked.add(actor)
        return ended

    def unblock(self, actor):
        refuse(set() if actor in self.blocked else {"not_found"})
        self.blocked.remove(actor)

    # The policy and the keys

    def apply(self, policy):
        refuse(set() if any(rule["actor"] == "admin" for rule in policy["rules"]) else {"conflict"})
        self.policy = policy

    def rotate_key(self):
        self.signing_key += 1

    def revoke_key(self, key):
        self.revoked_keys.add(key)
        if key == self.signing_key:
            self.rotate_key()

    # Approvals, with the scope `token`

    def stands(self, approval):
        if approval.approver is ADMIN:
            return approval.key not in self.revoked_keys
        repo = approval.token.repo
        return self.could_hand_down(approval.approver, repo, *approval.question) == ALLOW

    def approve(self, approver, token, question):
        approval = Approval(token, question, approver, self.signing_key)
        refuse(set() if approver is not token and self.stands(approval) else {"denied"})
        self.approvals.append(approval)
        return approval

    def withdraw(self, approval):
        self.approvals.remove(approval)
