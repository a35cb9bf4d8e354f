# Installing and packaging. docs/guide/install.md says what goes where.

PREFIX ?= /usr/local
DESTDIR ?=

.PHONY: install uninstall deb test-install

install: all
	@deploy/install.sh install $(BUILD) "$(PREFIX)" "$(DESTDIR)"

uninstall:
	@deploy/install.sh uninstall $(BUILD) "$(PREFIX)" "$(DESTDIR)"

deb:
	@deploy/install-deps.sh build deb
	@$(MAKE) $(JOBS) all
	@deploy/debian/build.sh $(BUILD)

# Builds the last commit a second time, so it is not part of `make test`.
test-install: deb
	@deploy/install-deps.sh test install-test
	@tests/install.sh $(BUILD) $(T)
