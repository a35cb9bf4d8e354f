# The Python and Node packages. Each is built in a copy, so that the source stays clean.

# Not under BUILD, since a build with sanitizers has the same packages.
PACKAGES ?= build/packages
export WRIT_TEST_PACKAGES := $(abspath $(PACKAGES))/installed
# The one that has the system's setuptools, wheel and build.
SYSTEM_PYTHON ?= /usr/bin/python3

PACKAGE_SCRIPTS := sdk/node/src docs/examples/*.mjs tests/e2e/packages/*.mjs tests/bench/*.mjs
NPM_QUIETLY := --offline --no-audit --no-fund --no-update-notifier --loglevel=error

.PHONY: packages packages-installed packages-lint

packages: $(PACKAGES)/python.built $(PACKAGES)/node.built

packages-installed: $(PACKAGES)/python.installed $(PACKAGES)/node.installed

$(PACKAGES)/python.built: sdk/python/pyproject.toml sdk/python/writ $(wildcard sdk/python/writ/*.*)
	@deploy/install-deps.sh packages
	@echo "PACK sdk/python" && rm -rf $(@D)/python $(@D)/*.whl && mkdir -p $(@D) && \
		cp -R sdk/python $(@D) && cp LICENSE $(@D)/python
	@$(SYSTEM_PYTHON) -m build --wheel --no-isolation --outdir $(@D) $(@D)/python >$@ 2>&1 || \
		{ cat $@; exit 1; }

$(PACKAGES)/node.built: $(wildcard sdk/node/*.json sdk/node/src/*.ts) | npm-packages
	@echo "PACK sdk/node" && rm -rf $(@D)/node $(@D)/*.tgz && mkdir -p $(@D)/node && \
		cp -R LICENSE sdk/node/*.json sdk/node/src $(@D)/node && \
		ln -s $(WRIT_TEST_NODE_MODULES) $(@D)/node/node_modules
	@(cd $(@D)/node && npm pack $(NPM_QUIETLY) --pack-destination ..) >$@ || { cat $@; exit 1; }

# As a user installs them. The tests and the benchmarks have these, and never the source.
$(PACKAGES)/python.installed: $(PACKAGES)/python.built
	@rm -rf $(WRIT_TEST_PACKAGES)/python && $(SYSTEM_PYTHON) -m pip install --quiet --no-index \
		--root-user-action=ignore --target $(WRIT_TEST_PACKAGES)/python $(@D)/*.whl && touch $@

$(PACKAGES)/node.installed: $(PACKAGES)/node.built
	@rm -rf $(WRIT_TEST_PACKAGES)/node_modules && npm install $(NPM_QUIETLY) --silent --no-save \
		--prefix $(WRIT_TEST_PACKAGES) $(abspath $(@D))/*.tgz && touch $@

# ESLint reads no TypeScript, so it gets what tsc makes of it.
packages-lint: npm-packages
	mypy --strict --enable-incomplete-feature=Unpack --cache-dir $(BUILD)/mypy \
		sdk/python/writ docs/examples tests/structure.py
	$(NPM_TOOL)tsc --project sdk/node --typeRoots $(WRIT_TEST_NODE_MODULES)/@types \
		--outDir $(BUILD)/sdk-lint
	$(NPM_TOOL)eslint --config server/console/eslint.config.cjs $(BUILD)/sdk-lint docs/examples/*.mjs
