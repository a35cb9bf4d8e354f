# make test-kernels              the sandbox's tests on Debian's Linux 6.1 and 6.12, in qemu
# make test-kernels K=6.1 T=...  some tests on one kernel; T=short is the part that CI runs
# make test-kernels SCRIPT=FILE  a bash script as the guest's root, where `as-user COMMAND` runs a
#                                command as the ordinary user, and writ is on the PATH
# make test-arm64                a cross-compiled build, and the short part on 6.1 for arm64
# make test-docker               the container backend on Debian's rootless Docker, on 6.12
# GUEST_PACKAGES="jq iproute2" gives the guest more of the packages that are installed here.
# RECORD=1 keeps the results, and rewrites the table in docs/guide/install.md.

.PHONY: test-kernels test-arm64 test-docker

K ?= 6.1 6.12

test-kernels: all
	@deploy/install-deps.sh kernels
	@status=0; for kernel in $(K); do \
		$(PYTHON) -B tests/kernels/run.py $(SCRIPT:%=--script %) $(GUEST_PACKAGES:%=--package %) \
			$(if $(RECORD),--record) $(BUILD) $$kernel $(T) || status=1; \
	done; exit $$status

test-arm64:
	@deploy/install-deps.sh kernels arm64
	@root=$$($(PYTHON) -B tests/kernels/guest.py) && \
		$(MAKE) $(JOBS) test-kernels K=6.1-arm64 T='$(or $(T),short)' BUILD=$(BUILD)/arm64 \
			CC="aarch64-linux-gnu-gcc --sysroot=$$root" STRIP=aarch64-linux-gnu-strip \
			EMULATOR="qemu-aarch64 -L $$root"

# The guest gets a copy of these, so install them first. Debian then starts Docker here too.
test-docker:
	@$(MAKE) test-kernels K=6.12 SCRIPT=tests/kernels/docker.sh \
		GUEST_PACKAGES='docker.io rootlesskit slirp4netns uidmap iproute2'
