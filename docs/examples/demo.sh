#!/bin/bash
# An orchestrator and three workers, in a scratch home and repository. Needs `writ` in PATH.
# shellcheck disable=SC2016  # steps are quoted so that they are shown as they are typed
set -euo pipefail

bold='' green='' plain=''
if [[ -t 1 && -z ${NO_COLOR-} ]]; then
    bold=$'\e[1m' green=$'\e[32m' plain=$'\e[0m'
fi

fail() {
    echo "demo: $*" >&2
    exit 1
}

heading() {
    printf '\n%s%s%s\n' "$bold" "$*" "$plain"
}

# Shows a shell line and runs it. `step LINE STATUS` expects that status.
step() {
    local status=0
    printf '%s$ %s%s\n' "$green" "$1" "$plain"
    eval "$1" || status=$?
    ((status == ${2-0})) || fail "expected the status ${2-0}, but it was $status"
    ((status == 0)) || echo "[exit $status]"
}

clean_up() {
    writ token revoke --actor lead &>/dev/null || true
    writ server stop >/dev/null || true
    rm -rf "$scratch"
}

command -v writ >/dev/null || fail 'writ is not in PATH; run `make demo`'
unset "${!WRIT_@}" "${!GIT_@}" "${!XDG_@}"
scratch=$(mktemp -d /var/tmp/writ-demo-XXXXXX)
export HOME=$scratch GIT_PAGER=cat
trap clean_up EXIT

if ! diagnosis=$(writ doctor); then
    fail "this host cannot sandbox commands yet:"$'\n'"$diagnosis"
fi

mkdir -p ~/.ssh ~/shop/{api,web,docs}
echo 'not a real key' >~/.ssh/id_ed25519
git config --global user.name Demo
git config --global user.email demo@example.com
cd ~/shop
for part in api web docs; do
    echo "The $part." >"$part/README"
done
cat >work <<'EOF'
#!/bin/sh
echo Improved. >>"$1/README" && node_modules/.bin/check "$1" && git commit -qam "Improve the $1"
EOF
chmod +x work
printf '%s\n' '*.jwt' node_modules >.gitignore
mkdir -p node_modules/.bin
touch node_modules/package{1..500}.js
cat >node_modules/.bin/check <<'EOF'
#!/bin/sh
grep -q Improved "$1/README" && echo "The $1 passes its check."
EOF
chmod +x node_modules/.bin/check
git init -q -b main
git add -A
git commit -qm 'Open the shop'

heading '1. An orchestrator gets a token, and delegates a part of the repository to each worker.'
step 'writ token mint lead --allow "delegate:*" --ttl 10m > lead.jwt'
step 'for w in api web docs; do
    writ token mint $w --token-file lead.jwt --worktree $w --own "$w/**" > $w.jwt
  done'
step 'writ token list'

heading '2. They work at once, each in its own sandbox and worktree. Their commits are published.'
step 'for w in api web docs; do writ run --token-file $w.jwt -- ./work $w & done; wait'
step 'git log --oneline --graph --decorate --branches'
for part in api web docs; do
    [[ $(git diff --name-only "main..writ/$part") == "$part/README" ]] ||
        fail "writ/$part does not have its commit"
done
step 'writ verify main..writ/api'

heading "3. Each had the main checkout's node_modules at once. What one does to it stays its own."
step "writ run --token-file docs.jwt -c 'rm node_modules/package*; ls node_modules | wc -l'"
step "writ run --token-file api.jwt -c 'ls node_modules | wc -l'"
step 'ls node_modules | wc -l'
[[ -e node_modules/package1.js ]] || fail "the main checkout's dependencies changed"

heading "4. A worker can neither read your keys nor publish a change to another's files."
step 'cat ~/.ssh/id_ed25519'
step "writ run --token-file web.jwt -c 'cat ~/.ssh/id_ed25519'" 1
step 'writ run --token-file web.jwt -- ./work api' 123
git diff --quiet main writ/web -- api || fail 'the foreign change was published'

heading '5. An admin revokes the orchestrator. Its workers die with it.'
step 'writ run --token-file api.jwt -- sleep 600 &'
worker=$!
until [[ $(writ ps) == *'sleep 600'* ]]; do
    kill -0 "$worker" || fail 'the worker did not start'
done
step 'writ ps --tree'
step 'writ token revoke --actor lead'
step 'wait $!' 124
step 'writ run --token-file docs.jwt -- ./work docs' 126

heading 'The published work is still on its branches, and main has not moved.'
step 'git branch -v'
[[ $(git rev-list --count main) == 1 ]] || fail 'main moved'
