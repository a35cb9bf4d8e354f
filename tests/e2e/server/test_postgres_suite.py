"""The server's tests again, with PostgreSQL as the store."""
import importlib
import inspect

import postgres

MODULES = """test_api_audit test_api_broker test_api_decisions test_api_http test_api_pruning
test_api_runs test_api_server test_api_tokens test_approvals_api test_authzen test_broker_routes
test_console_api test_crashes test_keys test_learning test_oauth""".split()

# A test that names one of these is about SQLite's own files.
SQLITE_WORDS = ("writ.db", "assert_database_refused", "limit_file_size")

# These take thousands of changes, and repeat no query that the others leave out.
COSTLY = ("test_a_flood_", "test_a_search_reads_a_long_log", "test_the_keys_in_use_are_bounded")


def new_store():
    server = postgres.shared()
    return server.url(server.create())


class OnPostgres:
    def make_repo(self, path, *options):
        """The first step of setUp that comes after `env` and before any server."""
        if "WRIT_STORE" not in self.env:
            self.env["WRIT_STORE"] = new_store()
        return super().make_repo(path, *options)

    def spawn(self, *command, **options):
        if command[0] == "writd":  # so that a busy machine is not taken for a lost database
            command = ("writd", "--max-lag", "60s", *command[1:])
        if "WRIT_HOME" in (options.get("env") or {}):  # meant as another installation
            options["env"] = {"WRIT_STORE": new_store(), **options["env"]}
        return super().spawn(*command, **options)


def repeat(case):
    hidden = {name: None for name, test in inspect.getmembers(case, inspect.isfunction)
              if name.startswith(COSTLY) or name.startswith("test_")
              and any(word in inspect.getsource(test) for word in SQLITE_WORDS)}
    name = case.__module__.removeprefix("test_").title().replace("_", "") + case.__name__
    return name, type(name, (OnPostgres, case), {"__module__": __name__, **hidden})


globals().update(
    repeat(case) for module in map(importlib.import_module, MODULES)
    for case in vars(module).values()
    if inspect.isclass(case) and case.__module__ == module.__name__ and hasattr(case, "serve")
)
