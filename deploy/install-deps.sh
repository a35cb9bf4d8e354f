#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing. Silent, and needs no root, if none is.
set -eu

usage() {
    echo "usage: $0 GROUP...    where GROUP is build, test, services, npm, lint, deb, install-test," >&2
    echo "fuzz, coverage, firefox, mutants, packages, kernels, arm64 or bench" >&2
    exit 2
}

packages_of() {
    case $1 in
    build) echo gcc make libc6-dev git libsodium-dev libjansson-dev libmicrohttpd-dev \
        libsqlite3-dev libpq-dev libseccomp-dev libgnutls28-dev libutf8proc-dev libmd-dev \
        uthash-dev zlib1g-dev "$(curl_package)" ;;
    test) echo libcmocka-dev python3 python3-jwt python3-cryptography git git-lfs zsh nodejs \
        git-crypt strace bubblewrap curl jq ripgrep python3-jsonschema python3-venv \
        gnupg openssh-client tmux "$(packages_of packages)" ;;
    packages) echo python3-build python3-pip python3-setuptools python3-wheel nodejs ;;
    # Apart, since they are large, and some start a server of their own when they are installed.
    services) echo nginx prometheus postgresql podman runc runsc golang-go cargo \
        default-jdk-headless "$(chromium_package)" ;;
    deb) echo dpkg-dev ;;
    install-test) echo fish mandoc systemd ;;
    npm) echo npm ;;
    lint) echo clang-format clang-tidy flake8 mypy shellcheck nodejs ;;
    fuzz) echo clang libclang-rt-dev ;;
    coverage) echo clang llvm libclang-rt-dev ;;
    mutants) echo iproute2 ;;
    kernels) echo qemu-system-x86 cpio kmod e2fsprogs systemd dbus dbus-user-session python3 \
        python3-cryptography python3-jsonschema procps bubblewrap curl strace zsh nodejs ;;
    arm64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user qemu-system-arm ;;
    bench) echo socat ripgrep wrk time openssl python3 bubblewrap ;;
    firefox) echo firefox-esr ;;
    *) usage ;;
    esac
}

# Ubuntu has only a snap, so there the browser tests are skipped.
chromium_package() {
    if grep -qsx ID=debian /etc/os-release; then echo chromium; fi
}

is_installed() {
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# The flavours conflict, so one that is there stays. libmicrohttpd loads GnuTLS anyway.
curl_package() {
    if is_installed libcurl4-openssl-dev; then
        echo libcurl4-openssl-dev
    else
        echo libcurl4-gnutls-dev
    fi
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

[ $# -gt 0 ] || usage
wanted=
for group; do
    wanted="$wanted $(packages_of "$group")"
done

if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed for you." >&2
    echo "If the next step fails, install your system's equivalents of:" >&2
    echo " $wanted" >&2
    exit 0
fi

set --
for package in $wanted; do
    case " $* " in *" $package "*) continue ;; esac
    is_installed "$package" || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
    echo "Packages are missing, and there is no sudo. As root, run:" >&2
    echo "  apt-get update && apt-get install $*" >&2
    exit 1
fi

echo "Installing missing packages: $*"
# One broken third-party source fails the update, though the lists that matter have arrived.
as_root apt-get update -qq || echo "apt-get update failed; trying with the lists at hand." >&2
as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=120 "$@"
