# Prints completion for zsh from what help.awk has read.

# For use inside single quotes, in a specification of _arguments.
function escape(text,    out, i, character) {
    for (i = 1; i <= length(text); i++) {
        character = substr(text, i, 1)
        out = out (character == "'" ? "'\\''" : (index("[]:\\", character) ? "\\" : "") character)
    }
    return out
}

function print_option(c, o, name, joint,    argument) {
    argument = value[c, o]
    if (argument == "")
        joint = ""
    else
        argument = ":" escape(argument) ":" \
            (is_file(argument) ? "_files" : argument == "DIR" ? "_files -/" : " ")
    printf "        '*%s%s[%s]%s' \\\n", escape(name), joint, escape(help[c, o]), argument
}

END {
    print "#compdef " program "\n\nlocal -a subcommands=("
    for (c = 1; c <= commands; c++)
        printf "    '%s:%s'\n", command[c], escape(summary[c])
    print ")\nif ((CURRENT == 2)); then\n    _describe command subcommands\n    return\nfi"
    print "shift words\n((CURRENT--))\ncase $words[1] in"
    for (c = 1; c <= commands; c++) {
        print command[c] ")\n    _arguments -s -S \\"
        for (o = 1; o <= options[c]; o++) {
            print_option(c, o, flag[c, o], "=")
            if (letter[c, o] != "")
                print_option(c, o, letter[c, o], program == "pghaul" ? "+" : "")
        }
        print "        '*:file:_files'\n    ;;"
    }
    print "esac"
}
