# Turns the output of --help into a man page. Takes name, section, summary, version and see.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    gsub(/~/, "\\(ti", text)
    return "\\&" text
}

function end_example() {
    if (in_example)
        print ".EE"
    in_example = 0
}

function heading(title) {
    end_example()
    print ".SH " toupper(title)
    part = toupper(title)
    parted = 0
    fresh = 1
}

function entry(term, meaning) {
    sub(/^ +/, "", term)
    sub(/ +$/, "", term)
    sub(/^ +/, "", meaning)
    print ".TP\n\\fB" escaped(term) "\\fR"
    if (meaning != "")
        print escaped(meaning)
    parted = fresh = 0
}

BEGIN {
    print ".TH " toupper(name) " " section " " date " \"Writ " version "\" \"Writ Manual\""
    heading("Name")
    print name " \\- " escaped(summary)
}

/^$/ { parted = 1; next }

/^[Uu]sage: / {
    heading("Synopsis")
    print escaped(substr($0, 8))
    next
}

/^[A-Za-z]+:$/ || (name == "writ" && /^[A-Za-z ]+:$/) {
    heading(substr($0, 1, length($0) - 1))
    next
}

/^  / && part ~ /^EXAMPLE/ {
    if (!in_example)
        print ".EX"
    in_example = 1
    fresh = 0
    print escaped(substr($0, 3))
    next
}

/^  / && name == "writ" && match($0, /[a-z]  /) {
    entry(substr($0, 1, RSTART), substr($0, RSTART + 1))
    next
}

match($0, /^  -[-a-z]+(, -[-a-z]+)*( [^ ]+)?( |$)/) {
    term = substr($0, 1, RLENGTH)
    meaning = substr($0, RLENGTH + 1)
    if (part != "FLAGS")
        heading("Flags")
    entry(term, meaning)
    next
}

# What comes before the usage says no more than the summary.
part != "NAME" {
    end_example()
    if (part == "SYNOPSIS" && parted)
        heading("Description")
    if (parted && !fresh)
        print ".PP"
    parted = fresh = 0
    sub(/^ +/, "")
    print escaped($0)
}

END {
    heading("See also")
    print escaped(see)
}
