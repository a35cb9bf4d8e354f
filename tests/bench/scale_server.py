"""What requests cost a new server: each case sets it up, and gives the request to repeat."""
import itertools
import json
import statistics
import tempfile
from pathlib import Path

from load import Writd
from scale_inputs import LINES, POLICIES, Cost

MOST_ROUNDS = 31
ENOUGH_MS = 200
LEAST_MB = 1  # below this, the growth is the allocator's noise
CASES = []


def cpu_ms(writd, request):
    before_s = writd.cpu_s()
    request()
    writd.send("GET", "/healthz")  # a thread's time is counted when it next sleeps
    return (writd.cpu_s() - before_s) * 1000


def measure(prepare, size):
    with tempfile.TemporaryDirectory(dir=".") as home, Writd(home) as writd:
        request = prepare(writd, size)
        Path(f"/proc/{writd.process.pid}/clear_refs").write_text("5")  # forgets the peak
        before_mb = writd.memory_mb("VmRSS")
        times_ms = [cpu_ms(writd, request)]
        grown_mb = max(writd.memory_mb() - before_mb, LEAST_MB)
        while len(times_ms) < MOST_ROUNDS and sum(times_ms) < ENOUGH_MS:
            times_ms.append(cpu_ms(writd, request))
        return Cost(statistics.median(times_ms), grown_mb)


def case(name, size):
    return lambda prepare: CASES.append((name, size, lambda n: measure(prepare, n)))


def checking(writd, token, action, resource):
    """The padding keeps the server from remembering its answer."""
    body = "{" + " " * 400 + json.dumps({"action": action, "resource": resource})[1:]
    return lambda: writd.call("POST", "/v1/check", body, token)


def admitting(writd, token, line="true"):
    return lambda: writd.call("POST", "/v1/runs", {"shell": line, "worktree": "w"}, token)


def bare(writd, parent=None, **fields):
    return writd.mint("w", parent, preset="none", worktree=None, **fields)


def chain(writd, depth, rights):
    token = None
    for _ in range(depth):
        token = bare(writd, token, allow=["delegate:*", *rights])
    return token


def paths(count, suffix=""):
    return [f"read:d{i}{suffix}" for i in range(count)]


@case("mint: rights, under a parent with as many", 250)
def _(writd, size):
    parent = chain(writd, 1, paths(size))
    return lambda: bare(writd, parent, allow=paths(size, "/*.c"))


@case("check: rights", 250)
def _(writd, size):
    return checking(writd, chain(writd, 1, paths(size)), "read", "other")


@case("mint: ancestors, of 100 rights each", 10)
def _(writd, size):
    parent = chain(writd, size, paths(100))
    return lambda: bare(writd, parent, allow=paths(100, "/*.c"))


@case("check: ancestors, of 100 rights each", 10)
def _(writd, size):
    return checking(writd, chain(writd, size, paths(100)), "read", "other")


@case("mint: bytes of a pattern, half of them *, under a like one", 1000)
def _(writd, size):
    parent = chain(writd, 1, ["read:" + "*a" * (size // 2 - 1)])
    body = {"actor": "w", "preset": "none", "allow": ["read:" + "*a" * (size // 2)]}
    return lambda: writd.send("POST", "/v1/tokens", body, parent)


@case("check: bytes of a pattern, half of them *, and of its path", 1000)
def _(writd, size):
    return checking(writd, bare(writd, allow=["read:" + "*a" * (size // 2)]), "read", "ab" * size)


@case("check: bytes of a pattern and a path that nearly match", 1000)
def _(writd, size):
    token = bare(writd, allow=["read:*" + "a" * size + "b"])
    return checking(writd, token, "read", "a" * 4 * size)


for unit, (most, line) in LINES.items():
    case(f"check a line: {unit}", most)(
        lambda writd, size, line=line: checking(writd, writd.mint("w"), "exec", line(size)))

for unit in "commands", "bytes in one word":
    case(f"admit a line: {unit}", LINES[unit][0])(
        lambda writd, size, line=LINES[unit][1]: admitting(writd, writd.mint("w"), line(size)))


def finishing(writd, report):
    admit = admitting(writd, writd.mint("w"))

    def finish():
        run = admit()
        writd.call("POST", f"/v1/runs/{run['id']}/finish", {"report": report}, run["lease"])
    return finish


case("body: bytes of text, audited", 1000000)(
    lambda writd, size: finishing(writd, {"text": "a b " * (size // 4)}))
case("body: bytes of empty objects, audited", 1000000)(
    lambda writd, size: finishing(writd, {"list": [{}] * (size // 4)}))
case("body: members of one object, audited", 60000)(
    lambda writd, size: finishing(writd, {f"k{i}": 0 for i in range(size)}))


def applying(writd, document):
    text = json.dumps(document)
    return lambda: writd.call("PUT", "/v1/policy", text, writd.admin)


def under(writd, document):
    applying(writd, document)()
    return writd.mint("w")


for unit, (most, policy) in POLICIES.items():
    case(f"apply a policy: {unit}", most)(
        lambda writd, size, policy=policy: applying(writd, policy(size)))
    case(f"check under a policy: {unit}", most)(
        lambda writd, size, policy=policy:
        checking(writd, under(writd, policy(size)), "exec", "make $x >src/out"))


@case("mint under a policy: rules", POLICIES["rules"][0])
def _(writd, size):
    under(writd, POLICIES["rules"][1](size))
    return lambda: writd.mint("w")


@case("admit under a policy: rules", POLICIES["rules"][0])
def _(writd, size):
    return admitting(writd, under(writd, POLICIES["rules"][1](size)))


def owning(writd, others, each, pattern):
    numbers = itertools.count()

    def mint():
        writd.mint("w", own=[pattern % next(numbers) for _ in range(each)])
    for _ in range(others):
        mint()
    return mint


case("mint --own: live owners", 2000)(lambda writd, size: owning(writd, size, 1, "src/m%d/**"))
case("mint --own: live owners, of patterns that start alike", 300)(
    lambda writd, size: owning(writd, size, 1, "src/*.x%d"))
case("mint --own: paths, beside 20 owners of as many", 100)(
    lambda writd, size: owning(writd, 20, size, "m%d/"))
