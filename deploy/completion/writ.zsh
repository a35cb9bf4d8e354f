#compdef writ
# Completion for `writ` in zsh. The program itself says what may come next.

local -a offers
offers=(${(f)"$(${(Q)words[1]} complete -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
if [[ $offers[1] == :files ]]; then
    compset -P '--[a-z-]##='
    _files
else
    offers=(${offers/$'\t'/:})
    _describe writ offers
fi
