# Completion for `writ` in fish. The program itself says what may come next.

function __writ_offers
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l begun (commandline --current-token --cut-at-cursor)
    $words[1] complete -- $words[2..] "$begun" 2>/dev/null
end

complete --command writ --no-files --arguments '(__writ_offers | string match --invert :files)'
complete --command writ --force-files --condition 'contains :files (__writ_offers)'
