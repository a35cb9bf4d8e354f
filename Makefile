# make            build/writ, build/writd and build/writ-jail
# make install    into PREFIX, under DESTDIR; also uninstall, deb and test-install
# make demo       an orchestrator and three workers in a scratch repository
# make test       unit and end-to-end tests; `make e2e T=test_run` runs some
# make test-long  the slow ones: containers, PostgreSQL, the browser, real builds and agents
# make sanitize   the tests again under ASan and UBSan
# make lint       clang-format, clang-tidy, flake8, mypy, shellcheck and the checks of structure
# make packages   the Python and Node packages, in build/packages
# make bench      speed, as ratios; `make bench B=run` measures one group
# docs/internals/testing.md has the longer checks.

BUILD ?= build
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2
PYTHON ?= python3
STRIP ?= strip
MAKEFLAGS += --no-print-directory

# Outside the tree, which the user that the tests run as may be unable to enter.
NPM_DIRECTORY ?= /var/tmp/writ-npm-$(shell id -u)
export WRIT_TEST_NODE_MODULES ?= $(NPM_DIRECTORY)/node_modules

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wvla -Wformat=2 -Wmissing-prototypes $(WERROR)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -iquote . -iquote $(BUILD) -isystem /usr/include/postgresql \
	-DJAIL_PROGRAM_PATH='"$(BUILD)/writ-jail"'
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)

# Small libraries are linked in where they can be, since each shared one adds to the start of every run.
static = $(or $(wildcard $(shell $(CC) -print-file-name=lib$(1).a)),-l$(1))
CORE_LIBS := -lsodium -ljansson $(call static,utf8proc) $(call static,md)
WRIT_LIBS ?= $(foreach name,sodium jansson utf8proc md,$(call static,$(name)))
SERVER_LIBS := -lmicrohttpd -lgnutls -lsqlite3 -lseccomp -lz -pthread

FILTER_RULES := jail/seccomp_rules.c
sources = $(filter-out $(FILTER_RULES),$(wildcard $(1:%=%/*.c) $(1:%=%/*/*.c) $(1:%=%/*/*/*.c)))
objects = $(patsubst %.c,$(BUILD)/%.o,$(call sources,$(1)))

FOLDERS := base policy project tokens client jail git executor agents server cli
C_FILES := $(shell find $(wildcard $(FOLDERS)) tests -name '*.[ch]')
CONSOLE := server/console/web
CONSOLE_FOLDERS := $(sort $(dir $(wildcard $(CONSOLE)/* $(CONSOLE)/*/*)))
SCRIPTS := .ci/run $(shell find deploy docs tests -name '*.sh' -o -name '*.bash' -o -name 'p*rm' -o -name postinst)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out $(UNIT_TESTS:=.o),$(call objects,tests/unit))

.PHONY: all demo npm-packages programs test test-long unit e2e sanitize sanitize-build lint format bench clean
.PHONY: test-programs test-firefox soak freeze old-headers
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/writ $(BUILD)/writd

$(BUILD)/writ: $(call objects,cli agents executor git jail/shared client tokens project policy base)
	@echo "LD $@" && $(LINK) -o $@ $^ $(WRIT_LIBS)

$(BUILD)/writd: $(call objects,server tokens policy base)
	@echo "LD $@" && $(LINK) -o $@ $^ $(CORE_LIBS) $(SERVER_LIBS)

$(BUILD)/%.o: %.c
	@echo "CC $<" && mkdir -p $(@D) && $(COMPILE) -MMD -MP -c -o $@ $<

# Compiling a seccomp filter is slow, so it happens here and `writ` does not link libseccomp.
# A build for another processor sets EMULATOR to a program that runs its code, such as qemu-aarch64.
$(BUILD)/seccomp_rules: $(FILTER_RULES:%.c=$(BUILD)/%.o)
	@$(LINK) -o $@ $^ -lseccomp

$(BUILD)/seccomp_filter.inc: $(BUILD)/seccomp_rules
	@$(EMULATOR) $< > $@

# The jail is a static program, which `writ` holds. The sanitizers' libraries cannot be linked so,
# and it is built apart from the rest: with only the checks of UBSan that need no library.
JAIL_BASE := alloc buf clock error file path strings text system/landlock_abi system/unix_socket
JAIL_OBJECTS := $(patsubst %.c,$(BUILD)/static/%.o,$(call sources,jail) $(JAIL_BASE:%=base/%.c))
JAIL_CFLAGS = $(filter-out -fsanitize% -fno-sanitize%,$(CFLAGS)) -ffunction-sections -fdata-sections \
	$(if $(findstring undefined,$(CFLAGS)),-fsanitize=undefined -fsanitize-undefined-trap-on-error)

$(BUILD)/static/%.o: %.c
	@echo "CC $< (jail)" && mkdir -p $(@D) && \
		$(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(JAIL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/writ-jail.debug: $(JAIL_OBJECTS)
	@echo "LD $@" && $(CC) $(JAIL_CFLAGS) -static-pie $(LDFLAGS) \
		-Wl,-z,relro,-z,now,--gc-sections,--build-id=sha1 -o $@ $^

$(BUILD)/writ-jail: $(BUILD)/writ-jail.debug
	@$(STRIP) --remove-section=.comment -o $@ $<

$(BUILD)/static/jail/seccomp.o: $(BUILD)/seccomp_filter.inc
$(BUILD)/executor/backends/jail_program.o: $(BUILD)/writ-jail

# Files become string literals. The console's folders are listed so that a removal is noticed.
EMBEDDED := $(BUILD)/console_files.inc $(BUILD)/openapi.inc
$(BUILD)/console_files.inc: $(CONSOLE_FOLDERS) $(wildcard $(CONSOLE_FOLDERS:=*.*))
$(BUILD)/openapi.inc: docs/openapi.json
$(EMBEDDED):
	@mkdir -p $(@D) && for file in $(filter-out %/,$^); do \
		echo "EMBED(\"$${file#$(CONSOLE)/}\","; \
		od -An -v -tx1 "$$file" | sed 's/ /\\x/g; s/.*/"&"/'; \
		echo ")"; \
	done > $@

$(BUILD)/server/console/pages.o: $(BUILD)/console_files.inc
$(BUILD)/server/standards/openapi.o: $(BUILD)/openapi.inc

$(BUILD)/libwrit.a: $(call objects,agents executor git jail/shared client tokens project policy base)
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(UNIT_SUPPORT) $(BUILD)/libwrit.a
	@$(LINK) -o $@ $^ $(CORE_LIBS) -lcmocka

$(BUILD)/tests/unit/test_routes: $(BUILD)/tests/unit/test_routes.o $(UNIT_SUPPORT) \
		$(filter-out %/server/main.o,$(call objects,server)) $(BUILD)/libwrit.a
	@$(LINK) -o $@ $^ $(CORE_LIBS) $(SERVER_LIBS) -lcmocka

JOBS = $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

demo:
	@deploy/install-deps.sh build
	@$(MAKE) $(JOBS) all
	@deploy/install-apparmor.sh --check $(BUILD)/writ
	@PATH="$(abspath $(BUILD)):$$PATH" docs/examples/demo.sh

npm-packages:
	@deploy/install-npm.sh $(NPM_DIRECTORY)

programs: all $(UNIT_TESTS)

LONG_TESTS := test_backends_container test_postgres_suite test_console_browser test_git_swarm \
	test_files_builds test_workspace_projects test_agents_hooked test_agent_days \
	test_packages_agents test_policy_import_oracles test_console_tokens test_console_browser_policy \
	test_git_histories test_postgres_cluster
QUICK_TESTS := $(filter-out $(LONG_TESTS),$(basename $(notdir $(wildcard tests/e2e/*/test_*.py))))

test-programs:
	@deploy/install-deps.sh build test
	@$(MAKE) $(JOBS) npm-packages programs $(if $(shell command -v npm),packages-installed)

test: test-programs
	@$(MAKE) unit
	@$(MAKE) e2e T='$(QUICK_TESTS)' WRIT_TEST_EXCEPT=CurrentGit

test-long: test-programs
	@$(MAKE) e2e T='$(LONG_TESTS)'
ifdef WRIT_TEST_CURRENT_GIT
	@$(MAKE) e2e T='$(QUICK_TESTS)' WRIT_TEST_EXCEPT='^(?!.*CurrentGit)'
else
	@echo 'WRIT_TEST_CURRENT_GIT names no current git, so the tests on one are skipped.'
endif

test-firefox: test-programs
	@deploy/install-deps.sh firefox
	@$(MAKE) e2e T=console_firefox

unit: $(UNIT_TESTS)
	@for program in $^; do $$program || exit; done

e2e: all
	@$(PYTHON) tests/e2e/run.py $(BUILD) $(T)

SANITIZED := BUILD=$(BUILD)/sanitize \
	CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all'

sanitize-build:
	@$(MAKE) $(JOBS) programs $(SANITIZED)

sanitize:
	@$(MAKE) test-programs $(SANITIZED)
	@$(MAKE) unit $(SANITIZED)
	@$(MAKE) e2e $(SANITIZED)

# The groups of benchmarks, each a script in tests/bench.
B ?= run session large dependencies git files workspace hook revoke crowd listings check mint packages growth scale egress broker backends remote cluster

$(BUILD)/tests/bench/empty_server: $(BUILD)/tests/bench/empty_server.o
	@$(LINK) -o $@ $^ -lmicrohttpd

bench: all $(BUILD)/tests/bench/empty_server
	@deploy/install-deps.sh bench
	@$(if $(filter packages,$(B)),$(MAKE) packages-installed)
	@for group in $(B); do echo "== $$group" && $(PYTHON) -B tests/bench/$$group.py $(BUILD) || exit; done

soak: all
	@$(PYTHON) -B tests/bench/soak.py $(BUILD)

# Adds what test_compat needs of a new version to its folder, which has store.sh and use.sh.
freeze: all
	@out=$$(mktemp -d /var/tmp/writ-freeze-XXXXXX) && trap 'rm -rf $$out' EXIT && chmod 1777 $$out && \
		WRIT_TEST_FREEZE_TO=$$out $(PYTHON) tests/e2e/run.py $(BUILD) compat_freeze && \
		cp -n $$out/* tests/e2e/release/compat/$$($(BUILD)/writ --version | cut -d' ' -f2)

# The analyzer's own budget for a function is 225000, which takes ten times as long.
ANALYZER_NODES ?= 10000

NPM_TOOL = NODE_PATH=$(WRIT_TEST_NODE_MODULES) $(WRIT_TEST_NODE_MODULES)/.bin/
CONSOLE_LAYOUT := --log-level warn --print-width 100 server/console tests/e2e/console/*.cjs

lint: all npm-packages packages-lint
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	@echo clang-tidy && printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P $(shell nproc) -I FILE clang-tidy --quiet FILE -- $(LANGUAGE) $(WARNINGS) \
			-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
	tests/layout.sh
	$(PYTHON) tests/structure.py $(BUILD)
	flake8 docs sdk tests
	shellcheck $(SCRIPTS)
	$(NPM_TOOL)prettier --check $(CONSOLE_LAYOUT) $(PACKAGE_SCRIPTS)
	$(NPM_TOOL)eslint --config server/console/eslint.config.cjs $(CONSOLE)
	$(NPM_TOOL)tsc --project server/console

# SYSROOT has older headers of glibc and Linux, as conda-forge's sysroot_linux-64=2.34 does.
old-headers: $(BUILD)/seccomp_filter.inc $(EMBEDDED)
	@$(CC) --sysroot=$(SYSROOT) -idirafter /usr/include -idirafter /usr/include/$$($(CC) -print-multiarch) \
		$(LANGUAGE) $(WARNINGS) -fsyntax-only $(call sources,$(FOLDERS))

format: npm-packages
	@clang-format -i $(C_FILES)
	$(NPM_TOOL)prettier --write $(CONSOLE_LAYOUT) $(PACKAGE_SCRIPTS)

clean:
	rm -rf $(BUILD)

include deploy/install.mk
include sdk/packages.mk
include tests/fuzz/fuzz.mk
include tests/kernels/kernels.mk
include tests/strength/strength.mk
include tests/strength/tsan.mk

-include $(patsubst %.c,$(BUILD)/%.d,$(filter %.c,$(C_FILES))) $(JAIL_OBJECTS:.o=.d)
