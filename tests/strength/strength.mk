# make coverage   the share of each folder's lines that the tests run; fails below the floors
# make mutants    switches off each guard of guards.txt in turn; `make mutants G=DPoP` takes some

.PHONY: coverage coverage-add coverage-report mutants mutants-check

# Processes here fork, get killed and lose their environment. So the profile's name is built in,
# and %c maps the counters to that file at the start. Any user must be able to write there.
# A sandbox has a /dev/shm of its own, so `writ` inside one is refused nothing, and is not counted.
PROFILES ?= /dev/shm/writ-coverage-$(shell id -u)
COVERED := BUILD=$(BUILD)/coverage CC=clang CFLAGS='-O1 -fcoverage-mapping -fprofile-update=atomic \
	-fprofile-instr-generate=$(PROFILES)/%c%m.profraw -mllvm -runtime-counter-relocation \
	-Wno-unused-command-line-argument'
COUNTED := $(patsubst $(BUILD)/%,$(BUILD)/coverage/%, \
	$(BUILD)/writ $(BUILD)/writ-jail.debug $(BUILD)/writd $(BUILD)/seccomp_rules $(UNIT_TESTS))

coverage:
	@deploy/install-deps.sh build test coverage
	@rm -rf $(PROFILES) && mkdir -m 1777 $(PROFILES)
	@rm -f $(BUILD)/coverage/seccomp_filter.inc
	@status=0; $(MAKE) -k test test-long $(COVERED) || status=$$?; $(MAKE) coverage-report && exit $$status

coverage-add:
	@$(MAKE) $(JOBS) programs $(COVERED)
	@$(MAKE) $(if $(T),e2e,unit) $(COVERED)
	@$(MAKE) coverage-report

coverage-report:
	@$(PYTHON) -B tests/strength/coverage.py $(PROFILES) $(BUILD)/coverage/missed.txt $(COUNTED)

mutants: mutants-check
	@deploy/install-deps.sh build test mutants
	@$(MAKE) $(JOBS) npm-packages programs BUILD=$(BUILD)/mutants CFLAGS=-O0
	@$(PYTHON) -B tests/strength/mutants.py $(BUILD)/mutants "$$G"

mutants-check:
	@$(PYTHON) -B tests/strength/guards.py
