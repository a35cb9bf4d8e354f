# make test-kernels              the sandbox's tests on Debian's Linux 6.1 and 6.12, in qemu
# make test-kernels K=6.1 T=...  some tests on one kernel
# make test-kernels SCRIPT=FILE  a bash script as the guest's root, where `as-user COMMAND` runs a
#                                command as the ordinary user, and writ is on the PATH
# PACKAGES="nodejs zsh" gives the guest more of the packages that are installed here.

.PHONY: test-kernels

K ?= 6.1 6.12

test-kernels: all
	@deploy/install-deps.sh kernels
	@status=0; for kernel in $(K); do \
		$(PYTHON) -B tests/kernels/run.py $(SCRIPT:%=--script %) $(PACKAGES:%=--package %) \
			$(BUILD) $$kernel $(or $(T),test_backends) || status=1; \
	done; exit $$status
