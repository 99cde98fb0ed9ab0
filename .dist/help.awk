# Reads the help of either program. For c from 1 to `commands` it fills command[c], usage[c] and
# summary[c], and for o from 1 to options[c]: flag, letter, value, group and help, each at [c, o].
# Other lists, such as the workloads, go to list, term and meaning, at 1 to `terms`.

function after_word(text) {
    sub(/^ *[^ ]+ */, "", text)
    return text
}

function find_command(name,    c) {
    for (c = 1; c <= commands; c++)
        if (command[c] == name)
            return c
    command[++commands] = name
    return commands
}

function add_option(c, short, long, argument, text,    o) {
    o = ++options[c]
    letter[c, o] = short
    flag[c, o] = long
    value[c, o] = argument
    group[c, o] = heading ~ /^Options/ ? "" : heading
    help[c, o] = text
}

function is_file(argument) {
    return argument == "FILE" || argument == "PATH"
}

/^[A-Z].*:$/ {
    heading = $0
    sub(/( \(.*)?:$/, "", heading)
    next
}

/^pghaul [a-z]+: / {
    current = find_command(substr($2, 1, length($2) - 1))
    summary[current] = after_word(after_word($0))
    next
}

!/^ / || heading ~ /^(Commands|Examples|Most used)$/ { next }

heading == "Usage" {
    if ($2 == "COMMAND")
        next
    c = find_command($2)
    if (split(after_word(after_word($0)), halves, /   */) > 1 && !(c in summary))
        summary[c] = halves[2]
    usage[c] = usage[c] (usage[c] == "" ? "" : "\n") halves[1]
    next
}

# pghaul-bench: "  --name VALUE  help", under a heading that names the command unless it is for all.
heading ~ /^Options/ {
    takes_value = $0 ~ /^  --[^ ]+ [A-Z]/
    text = takes_value ? after_word(after_word($0)) : after_word($0)
    short = text ~ /^or -.: / ? substr(text, 4, 2) : ""
    sub(/^or -.: /, "", text)
    for (c = 1; c <= commands; c++)
        if (heading == "Options" || heading == "Options of " command[c])
            add_option(c, short, $1, takes_value ? $2 : "", text)
    next
}

# pghaul: " -x, --name=VALUE  help", with the help on the next line if the flag is long.
/^ (-., |    )--/ {
    text = substr($0, 6)
    split(text, words, " ")
    cut = index(words[1] "=", "=")
    if (current)
        add_option(current, $1 ~ /^--/ ? "" : substr($1, 1, 2), substr(words[1], 1, cut - 1),
                   substr(words[1], cut + 1), after_word(text))
    next
}

current {
    sub(/^ +/, "")
    help[current, options[current]] = $0
    next
}

{
    list[++terms] = heading
    term[terms] = $1
    meaning[terms] = after_word($0)
}
