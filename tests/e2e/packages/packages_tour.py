"""A program on the Python package, which test_packages runs. packages_tour.mjs is its twin."""
import asyncio
import inspect
import json
import os
import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import writ

test = unittest.TestCase()
UNCHECKED = "git -c core.hookspath=/dev/null"


def cli(*words):
    return json.loads(subprocess.check_output(["writ", *words, "--json"]))


def failure(kind, function, *args, **kwargs):
    with test.assertRaises(kind) as caught:
        function(*args, **kwargs)
    test.assertIs(type(caught.exception), kind)
    return caught.exception


def runs(worker):
    report = worker.run("cat; echo é >/dev/stderr; echo $GIVEN $WRIT_TOKEN", input="in\n",
                        capture=True, env={"GIVEN": "given"})
    test.assertEqual(report.output, "in\né\ngiven\n")
    test.assertEqual(len(worker.run("cat", input=bytes(3 << 20), capture=True).output), 3 << 20)
    test.assertEqual((report.outcome, report.publish.commits), ("exited", []))
    test.assertEqual(worker.run(["echo", "$a; b"], capture=True).output, "$a; b\n")
    test.assertEqual(failure(writ.RunFailed, worker.run, "exit 123").report.command_exit, 123)
    test.assertEqual(worker.run("exit 3", check=False, input=bytes(1 << 20)).exit, 3)
    test.assertEqual(failure(writ.RunFailed, worker.run, "rm x").code, "refused")
    test.assertIn("--timeuot", str(failure(writ.RunFailed, worker.run, "true", timeuot="1m")))

    run = worker.start(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    run.stdin.write(b"echoed\n")
    run.stdin.flush()
    test.assertEqual(run.stdout.readline(), b"echoed\n")
    test.assertEqual(run.wait().exit, 0)


def publishing(worker):
    publish = worker.run("echo more >> src/api/api.c && git commit -qam More").publish
    test.assertEqual((publish.status, publish.branch, publish.commits),
                     ("published", "writ/api", [publish.new]))
    for commit in "git commit -qam X", "git commit -qam X; true", f"{UNCHECKED} commit -qam X":
        refusal = failure(writ.PublishRefused, worker.run, f"echo x >> README.md; {commit}",
                          check=False, capture=True)
        test.assertIn("README.md", str(refusal))
        test.assertIn("README.md", refusal.report.output)
    test.assertEqual(refusal.report.publish.paths, ["README.md"])
    aside = "git reset -q --hard HEAD~ && git checkout -qb aside && git commit --allow-empty -qm X"
    test.assertIn("aside", str(failure(writ.PublishRefused, worker.run, aside)))
    worker.run("git checkout -q - && git branch -qD aside")


def sessions(worker):
    with worker.session("dev", keep_cd=True) as session:
        started = session.run("cd src; echo kept > /tmp/note; sleep 600 & echo up", capture=True)
        test.assertEqual(started.output, "up\n")
        test.assertEqual(session.run("cat /tmp/note; ls", capture=True).output, "kept\napi\nweb\n")
        test.assertTrue(cli("ps")["runs"])
    test.assertEqual([run for run in cli("ps")["runs"] if not run["command"]], [])


def guards(lead, worker):
    test.assertTrue(worker.check("shop.read", "orders"))
    test.assertFalse(worker.check("shop.read", "salaries"))
    test.assertFalse(worker.check("shop.read", "old-orders"), "writ.json denies it")
    test.assertEqual(worker.check("shop.refund", "1").decision, "ask")
    test.assertEqual(failure(writ.WritError, worker.check, "raed", "x").code, "invalid_request")
    with ThreadPoolExecutor(4) as pool:
        allowed = pool.map(lambda name: bool(worker.check("shop.read", name)), ["orders", "x"] * 20)
        test.assertEqual(list(allowed), [True, False] * 20)

    done = []

    @worker.guard("shop.read", lambda table: table)
    async def read(table):
        done.append(table)

    @worker.guard("shop.refund", lambda order: order)
    def refund(order):
        done.append(order)

    answers = {"yes": True, "truthy": "no", "no": writ.Answer(False, "too dear"), "date": True}
    lead.on_approval(lambda approval: answers[approval.resource])
    test.assertEqual(list(inspect.signature(read).parameters), ["table"])
    asyncio.run(read("orders"))
    failure(writ.Denied, asyncio.run, read(table="salaries"))
    refund("yes")
    test.assertIn("too dear", str(failure(writ.Denied, refund, "no")))
    failure(writ.Denied, refund, "truthy")
    test.assertIn("callback failed", str(failure(writ.Denied, refund, "unforeseen")))
    test.assertEqual(done, ["orders", "yes"])
    worker.run(["date"], capture=True)


def tour():
    rights = ["shop.read:*orders", "env:GIVEN"]
    with writ.mint("lead", allow=["delegate:*", "shop.refund:*", *rights], ttl="20s") as lead:
        test.assertEqual(failure(writ.WritError, lead.delegate, "x", allow=["net:*"]).code,
                         "denied")
        with test.assertRaises(ZeroDivisionError), lead.delegate(
            "api", worktree="api", own=["src/api/**"], allow=rights, deny=["exec:rm *"],
            ask=["shop.refund:*", "exec:date"]
        ) as worker:
            first = worker.text
            test.assertNotIn(first, repr(worker))
            expiry = cli("token", "show", worker.id)["expires_at"]
            runs(worker)
            publishing(worker)
            sessions(worker)
            guards(lead, worker)
            while worker.text == first or cli("token", "show", worker.id)["expires_at"] == expiry:
                time.sleep(0.5)
            left = worker.start("echo ready; sleep 600", stdout=subprocess.PIPE)
            left.stdout.readline()
            1 / 0
        test.assertEqual(failure(writ.RunFailed, left.wait).code, "revoked")
        test.assertEqual(failure(writ.WritError, worker.require, "shop.read", "orders").code,
                         "revoked")
        child = lead.delegate("late")
    child.close()
    print("done")


def hold():
    """Says a decision for each line of input."""
    with writ.mint("holder", allow=["shop.read:orders"]) as token:
        for line in sys.stdin:
            try:
                print(token.check("shop.read", line.strip()).decision, flush=True)
            except writ.WritError as problem:
                print(problem.code, flush=True)


def nest():
    with writ.Token() as own, own.delegate("inner", worktree="inner") as inner:
        print(inner.check("exec", "ls").decision, inner.run("pwd", capture=True).output, end="")
    test.assertEqual(own.text, os.environ["WRIT_TOKEN"])


globals()[sys.argv[1]]()
