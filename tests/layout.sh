#!/bin/sh
# Fails if a folder uses one that the table in docs/internals/architecture.md does not give it.
set -eu
cd "$(dirname "$0")/.."
status=0

forbid() {
    folder=$1 pattern=$2 rule=$3
    if grep -rnE --include='*.[ch]' "$pattern" "$folder"; then
        echo "^ $folder/ $rule" >&2
        status=1
    fi
}

never_uses() {
    forbid "$1" "#include \"($2)/" "may not use $2"
}

never_uses base 'project|policy|tokens|client|jail|git|executor|server|agents|cli'
never_uses policy 'project|tokens|client|jail|git|executor|server|agents|cli'
never_uses project 'tokens|client|jail|git|executor|server|agents|cli'
never_uses tokens 'project|client|jail|git|executor|server|agents|cli'
never_uses client 'project|policy|tokens|jail|git|executor|server|agents|cli'
never_uses jail 'project|policy|tokens|client|git|executor|server|agents|cli'
forbid jail '#include (<(jansson|sodium)\.h>|"base/(json|home|map|formats/|redact/|system/channel).*")' \
    'has only the C library, and the parts of base/ that need no more'
for outside in git executor cli; do
    forbid $outside '#include "jail/[^/]*"' 'may use only jail/shared/ of the jail'
done
never_uses server 'project|client|jail|git|executor|agents|cli'
never_uses git 'client|server|agents|cli|executor/(run|frontend|guard|egress)'
never_uses executor 'server|cli'
never_uses agents 'project|tokens|client|jail|git|executor|server|cli'
never_uses cli 'server'
never_uses executor/protocol 'git|client|executor/(lease|egress|gateway|publisher|frontend|run)'
never_uses executor/lease 'git|executor/(egress|gateway|publisher|frontend|run)'
never_uses executor/egress 'git|executor/(gateway|publisher|frontend|run)'
never_uses executor/paths 'executor/(gateway|publisher|frontend|run)'
never_uses executor/gateway 'executor/(publisher|frontend|run)'
never_uses executor/publisher 'executor/(egress|gateway|frontend|run)'
never_uses executor/session 'executor/(gateway|frontend|run)'
never_uses executor/frontend 'git|client|executor/(lease|egress|gateway|publisher|run)'
never_uses executor/backends 'git|executor/(run|frontend|egress)'
never_uses executor/guard/calls 'git|client|executor/(workspace|lease|egress|gateway|publisher|frontend|run)'
never_uses executor/guard 'executor/(egress|gateway|publisher|frontend|run)'
never_uses executor/workspace 'client|executor/(guard|lease|egress|gateway|publisher|frontend|run)'
never_uses executor/manifest 'executor/(backends|run|frontend|egress)'

for folder in base policy project tokens client jail git executor agents server cli; do
    forbid $folder 'json_object_(getn|setn|deln|iter_key_len|keylen)|<sys/pidfd\.h>' \
        'must build with jansson 2.13 and glibc 2.35, as on Ubuntu 22.04; see base/system/linux.h'
done

for pure in policy tokens; do
    forbid $pure '#include (<(unistd|fcntl|time)\.h>|"base/(file|home)\.h")|\b(clock_\w+|getenv)\(' \
        'has no I/O and no clock'
done
exit $status
