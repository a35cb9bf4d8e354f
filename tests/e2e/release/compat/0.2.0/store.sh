#!/bin/bash
# Made home.tar.gz: one of each thing that a user stores. It starts in the repository ~/shop.
set -euxo pipefail
here=$(dirname "$0")

writ policy apply "$here/policy.json"
printf '%s\n' .env node_modules built >.gitignore
echo '{"setup": {"command": "mkdir built && date +%N > built/stamp", "inputs": "Makefile"},
       "check": "test -f README.md", "env": {"STAGE": "test"}, "deny": "read:private/**"}' >writ.json
git add -A && git commit -qm 'Add writ.json'
mkdir -p node_modules/left-pad && echo shared >node_modules/left-pad/index.js
writ trust --yes

writ token mint lead --ttl 24h --allow 'delegate:*' --allow 'secret:api' --allow 'http.get:wiki/*' \
    --max-runs 100 >~/lead.jwt
writ token mint api --token-file ~/lead.jwt --worktree api --own 'src/api/**' \
    --allow secret:api --deny 'exec:rm *' >~/api.jwt
writ token mint draft --worktree draft >~/draft.jwt
writ token mint bound --bind >~/bound.jwt
writ token mint once --max-runs 1 >~/spent.jwt
writ run --token-file ~/spent.jwt -- true
writ token mint gone >~/revoked.jwt
writ token revoke --actor gone --block --reason 'left the team'
writ key rotate
echo key-of-the-mock | writ secret set api --url http://127.0.0.1:8080/v1

writ run --token-file ~/api.jwt -c 'echo paging >> src/api/api.c && git commit -qam "Add paging"'
writ run --token-file ~/draft.jwt -c 'echo note > ~/note && git switch -qc idea &&
    git commit -q --allow-empty -m "A private idea" && git switch -q writ/draft &&
    echo stashed >> README.md && git stash -q && echo staged > staged && git add staged'

writ token mint rough --worktree rough --own 'notes/**' --ttl 24h >~/rough.jwt
echo mine >~/shop.worktrees/draft/notes.txt
writ run --token-file ~/draft.jwt -- rm notes.txt
writ run --token-file ~/rough.jwt -c 'echo half > half-done && echo own > node_modules/own.js &&
    mkdir .vscode && echo layered > .vscode/settings.json && cp built/stamp ~/stamp'
writ run --token-file ~/rough.jwt -c 'echo x >> README.md &&
    git -c core.hooksPath=/dev/null commit -qam Refused' || [ $? = 123 ]
writ run --token-file ~/rough.jwt --detach -- echo said long ago >~/detached
until writ ps --json | jq -e '.runs == []'; do sleep 0.1; done

writ token mint narrow --allow 'secret:api GET /other' --max-requests 1 >~/narrow.jwt
echo '{"workers": [{"actor": "first", "command": "true"},
                   {"actor": "second", "needs": "first", "command": "test -f mended"}]}' >~/halted.json
writ swarm ~/halted.json || [ $? = 1 ]

writ run --token-file ~/api.jwt -- make deploy &
until ask=$(writ approvals list --json | jq -er '.approvals[0].id'); do sleep 0.1; done
writ approvals approve "$ask" --scope token
wait $!

writ audit checkpoint >~/audit.checkpoint
writ server backup ~/backup
writ server stop
date +%s >~/stored-at
