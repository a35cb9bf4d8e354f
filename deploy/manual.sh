#!/bin/sh
# Writes man pages for the programs in BUILD from their own help, so that the two cannot differ.
set -eu

if [ $# -ne 3 ]; then
    echo "usage: $0 BUILD MAN_DIRECTORY DOC_DIRECTORY" >&2
    exit 2
fi
build=$1 out=$2 docs=$3
version=$("$build/writ" --version)
date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)

# page NAME SECTION SUMMARY SEE_ALSO COMMAND...
page() {
    name=$1 section=$2 summary=$3 see=$4
    shift 4
    help=$("$@" --help)
    printf '%s\n' "$help" | awk -f "$(dirname "$0")/manual.awk" -v name="$name" \
        -v section="$section" -v summary="$summary" -v version="${version#writ }" -v date="$date" \
        -v see="$see" >"$out/man$section/$name.$section"
}

mkdir -p "$out/man1" "$out/man8"
page writ 1 "run AI agents with small, short-lived rights" \
    "writd(8), a page for each verb such as writ-token-mint(1), and the manual in $docs." \
    "$build/writ"
page writd 8 "the Writ server" "writ(1), and $docs/reference/server.md." "$build/writd"

"$build/writ" --help | sed -n '/^Usage:/,/^Examples:/s/^  \([a-z][a-z -]*[a-z]\)   */\1:/p' |
    while IFS=: read -r verb summary; do
        # shellcheck disable=SC2086 # a verb may be two words
        page "writ-$(echo "$verb" | tr ' ' -)" 1 "$summary" "writ(1), and $docs/reference/cli.md." \
            "$build/writ" $verb
    done
