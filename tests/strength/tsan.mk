# make tsan        the mixed load, reads and the console's port against a writd built with ThreadSanitizer
# make tsan-full   ten times that load, and every other test of the server

.PHONY: tsan tsan-full tsan-build

TSAN_BUILD := $(BUILD)/tsan
SERVER_TESTS = $(basename $(notdir $(wildcard $(patsubst %,tests/e2e/*/test_%.py,api_* approvals_api \
	authzen backup console_api dpop forward_auth keys learning oauth postgres_* remote_* run_secrets))))

# `writ` has no threads, so the ordinary one serves.
tsan-build: $(BUILD)/writ
	@$(MAKE) $(JOBS) $(TSAN_BUILD)/writd BUILD=$(TSAN_BUILD) CFLAGS='-O0 -g1 -fsanitize=thread'
	@ln -sf ../writ $(TSAN_BUILD)/writ

tsan: tsan-build
	@$(PYTHON) tests/e2e/run.py $(TSAN_BUILD) $(or $(T),test_api_concurrency test_api_reads.OnSqlite test_console_api.Port)

tsan-full: tsan-build
	@WRIT_TEST_LOAD_ROUNDS=50 $(PYTHON) tests/e2e/run.py $(TSAN_BUILD) $(SERVER_TESTS)
