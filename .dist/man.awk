# Fills in a man page's template from what help.awk has read.

function roff(text,    out, i, character) {
    out = text ~ /^[.']/ ? "\\&" : ""
    for (i = 1; i <= length(text); i++) {
        character = substr(text, i, 1)
        out = out (character == "\\" ? "\\e" : character == "-" ? "\\-" : character)
    }
    return out
}

function print_synopsis(    c, i, count, forms) {
    for (c = 1; c <= commands; c++) {
        count = split(usage[c], forms, "\n")
        for (i = 1; i <= count; i++)
            printf "\\fB%s %s\\fR %s\n.br\n", roff(program), command[c], roff(forms[i])
    }
    printf "\\fB%s \\-\\-help\\fR\n", roff(program)
}

function print_command(c,    o, last) {
    printf ".SH %s\n", toupper(command[c])
    print roff(toupper(substr(summary[c], 1, 1)) substr(summary[c], 2) ".")
    for (o = 1; o <= options[c]; o++) {
        if (group[c, o] != last)
            print ".SS " (last = group[c, o])
        print ".TP"
        if (letter[c, o] != "")
            printf "\\fB%s\\fR, ", roff(letter[c, o])
        printf "\\fB%s\\fR", roff(flag[c, o])
        if (value[c, o] != "")
            printf "=\\fI%s\\fR", roff(value[c, o])
        print "\n" roff(help[c, o])
    }
}

function print_reference(    i) {
    for (i = 1; i <= commands; i++)
        print_command(i)
    for (i = 1; i <= terms; i++) {
        if (list[i] != list[i - 1])
            print ".SH " toupper(list[i])
        printf ".TP\n.B %s\n%s\n", roff(term[i]), roff(meaning[i])
    }
}

END {
    while ((status = (getline line < template)) > 0) {
        sub(/@VERSION@/, version, line)
        if (line == "@SYNOPSIS@")
            print_synopsis()
        else if (line == "@REFERENCE@")
            print_reference()
        else
            print line
    }
    exit status < 0
}
