#!/bin/bash
# A program written against this release. It starts in ~/shop, a minute after store.sh ended.
# shellcheck disable=SC2016 # jq and the sandbox's shell expand these
set -euxo pipefail
here=$(dirname "$0")

exits() {
    local status=0
    "${@:2}" || status=$?
    [ "$status" = "$1" ]
}

# Fails unless the JSON on standard input satisfies the expression.
is() { jq -se "length > 0 and all($1)"; }

call() {
    local bearer=$1 route=$2
    curl -sS --unix-socket ~/.local/state/writ/writd.sock "http://localhost$route" \
        -H "Authorization: Bearer $(cat "$bearer")" "${@:3}"
}

admin=~/.local/state/writ/admin.token
id_of() { writ whoami --token-file "$1" --json | jq -er .id; }

: What was stored
writ server info --json | is '.policy_version == 2'
writ audit verify --checkpoint ~/audit.checkpoint
writ policy diff "$here/policy.json" --json | is '.changes == []'
writ key list --json | is '[.keys[].state] == ["retired", "signing"]'
writ token blocks --json | is '.blocks[0] | .actor == "gone" and .reason == "left the team"'
writ token show "$(id_of ~/lead.jwt)" --json | is '.runs_used == 2 and .children_used == 1'
writ whoami --token-file ~/bound.jwt --json | is ".dpop_jkt == \"$(writ token key)\""
writ verify main..writ/api
exits 1 writ token mint gone
exits 1 writ token mint rival --own 'src/api/api.c'
exits 126 writ run --token-file ~/revoked.jwt -- true
exits 126 writ run --token-file ~/spent.jwt -- true
writ run --token-file ~/api.jwt --no-ask -- make deploy
writ run --token-file ~/api.jwt -c 'curl -fsS "$API_BASE_URL/echo" -H "Authorization: Bearer $API_API_KEY"'
writ run --token-file ~/draft.jwt -c 'grep note ~/note && git log -1 idea | grep "A private idea" &&
    git stash show -p | grep +stashed && git commit -qm "Staged long ago"'
[ "$(git show writ/draft:staged)" = staged ]
writ logs "$(cat ~/detached)" | grep 'said long ago'
writ undo --worktree draft
grep mine ~/shop.worktrees/draft/notes.txt
exits 1 writ check --token-file ~/draft.jwt exec 'tac README.md'
exits 1 writ check --token-file ~/draft.jwt read private/plans
writ check --token-file ~/narrow.jwt secret 'api GET /other'
exits 1 writ check --token-file ~/narrow.jwt secret 'api GET /echo'
touch ~/shop.worktrees/second/mended && git -C ~/shop.worktrees/second add mended &&
    git -C ~/shop.worktrees/second commit -qm Mend
writ swarm --resume --json | is '[.workers[].result] == ["done", "done"]'
exits 1 writ worktree rm rough
writ run --token-file ~/rough.jwt -c 'grep half half-done && git log -1 | grep Refused &&
    grep own node_modules/own.js && grep shared node_modules/left-pad/index.js &&
    grep layered .vscode/settings.json && cmp built/stamp ~/stamp && [ "$STAGE" = test ]' || [ $? = 123 ]
writ worktree rm rough --force
git log --all --format=%s | grep Refused

: Decisions and exit statuses
WRIT_TOKEN=$(cat ~/api.jwt) writ check write src/api/api.c --json | is '.decision == "allow"'
exits 1 writ check --token-file ~/api.jwt exec 'make && rm -r src'
echo KEY=mine >~/shop.worktrees/api/.env
exits 1 writ check --token-file ~/api.jwt read .env
exits 4 writ check --token-file ~/draft.jwt exec 'make deploy'
exits 2 writ check exec make
WRIT_URL=unix:/nowhere exits 3 writ whoami --token-file ~/api.jwt
exits 7 writ run --token-file ~/api.jwt -c 'exit 7'
exits 123 writ run --as stray --worktree stray --own 'docs/**' \
    -c 'echo x >> README.md && git commit -qam Stray'
exits 124 writ run --token-file ~/api.jwt --timeout 1s -- sleep 600
exits 125 writ run -- true
exits 127 writ run --token-file ~/api.jwt -- no-such-program

: Runs and worktrees
writ run --token-file ~/api.jwt --report ~/report -c 'echo more >> src/api/api.c && git commit -qam More'
is '.outcome == "exited" and .exit == 0 and .publish.status == "published" and
    .publish.branch == "writ/api" and .usage.wall_ms >= 0' <~/report
run=$(writ run --token-file ~/api.jwt --detach -- sleep 600)
writ ps --json | is "[.runs[].id] == [\"$run\"]"
writ kill "$run"
echo '{"workers": [{"actor": "web", "own": "src/web/**", "command": ["true"]}]}' >~/plan.json
writ swarm ~/plan.json --json | is '.workers[0] | .actor == "web" and .exit == 0'
writ worktree list --json | is 'any(.worktrees[]; .name == "api")'
writ worktree diff api --stat | grep api.c
writ worktree merge api --squash
writ worktree add ready | grep shop.worktrees/ready
writ run --token-file ~/draft.jwt --session dev -c 'echo kept > /tmp/mark'
writ run --token-file ~/draft.jwt --session dev -- grep kept /tmp/mark
writ gc --dry-run
grep more src/api/api.c
writ worktree rm stray --force
writ sandbox show --token-file ~/api.jwt --json | is '.mounts | length > 0'

: Agents
echo "{\"hook_event_name\": \"PreToolUse\", \"cwd\": \"$HOME/shop.worktrees/api\",
    \"tool_name\": \"Read\", \"tool_input\": {\"file_path\": \".env\"}}" |
    WRIT_TOKEN=$(cat ~/api.jwt) writ hook claude | is '.hookSpecificOutput.permissionDecision == "deny"'
echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}' |
    writ mcp --token-file ~/lead.jwt | is 'any(.result.tools[]; .name == "run")'

: Routes
call "$admin" /healthz | is '.status == "ok"'
call "$admin" /.well-known/jwks.json | is '[.keys[].crv] == ["Ed25519", "Ed25519"]'
call "$admin" /metrics | grep '^writ_policy_version 2$'
call ~/revoked.jwt /v1/whoami | is '.status == 401 and .code == "revoked"'
call ~/lead.jwt /v1/tokens -d '{"actor": "child", "ttl_seconds": 600}' | jq -er .token >~/child.jwt
child=$(id_of ~/child.jwt)
call ~/lead.jwt "/v1/tokens/$child/grant" -d '{"allow": ["http.get:wiki/*"]}' | is 'has("token")'
call ~/lead.jwt "/v1/tokens/$child/renew" -d '{"ttl_seconds": 900}' | is '.state == "live"'
call ~/child.jwt /v1/check -d '{"action": "exec", "resource": "make"}' | is '.decision == "allow"'
call ~/child.jwt /v1/forward-auth/wiki -f -H 'X-Forwarded-Method: GET' -H 'X-Forwarded-Uri: /a' \
    -H 'X-Forwarded-Proto: https' -H 'X-Forwarded-Host: wiki.example.com'
call ~/child.jwt /v1/runs -d '{"command": ["make"]}' >~/run
jq -er .lease ~/run >~/lease
call ~/lease "/v1/runs/$(jq -r .id ~/run)/lease" -d "$(jq '{version}' ~/run)" | is '.state == "live"'
call ~/lease "/v1/runs/$(jq -r .id ~/run)/finish" -f -d '{"report": {"outcome": "exited"}}'
call ~/lead.jwt /oauth/introspect -d "token=$(cat ~/child.jwt)" | is '.active and .sub == "child"'
call "$admin" /access/v1/evaluation -H 'Content-Type: application/json' -d '{"action": {"name": "edit"},
    "subject": {"type": "user", "id": "web"},
    "resource": {"type": "page", "id": "a", "properties": {"owner": "web"}}}' | is .decision
call "$admin" '/v1/audit?kind=token.revoke&limit=1' | is '.records[0].detail.reason == "left the team"'
call ~/lead.jwt "/v1/tokens/$child/revoke" -d '{}' | is ".revoked == [\"$child\"]"

: Managing
writ policy add deny 'exec:make *' --actor api
exits 1 writ check --token-file ~/api.jwt exec make
writ policy rollback
writ check --token-file ~/api.jwt exec make
writ token revoke --actor lead
writ ps --json | jq -r '.runs[].id' | xargs -rn1 writ kill
exits 1 writ whoami --token-file ~/api.jwt
writ server restore ~/backup
writ server info --json | is '.policy_version >= 2'
writ whoami --token-file ~/draft.jwt
exits 1 writ whoami --token-file ~/api.jwt
writ audit verify --checkpoint ~/audit.checkpoint
