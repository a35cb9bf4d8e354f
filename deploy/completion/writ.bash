# shellcheck shell=bash
# Completion for `writ` in bash. The program itself says what may come next.

_writ() {
    local words=() word index
    # bash parts --flag=VALUE and ACTION:RESOURCE into three words.
    for ((index = 1; index <= COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if ((index > 1)) && [[ $word == [=:] || ${COMP_WORDS[index - 1]} == [=:] ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
    done

    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        if [[ $word == :files ]]; then
            compopt -o default
        else
            COMPREPLY+=("$word")
        fi
    done < <("$1" complete -- "${words[@]}" 2>/dev/null)
}

complete -F _writ writ
