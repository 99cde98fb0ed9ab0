# Prints completion for bash from what help.awk has read. It doesn't need bash-completion.

function print_command(c,    o, names, flags, files, directories, others) {
    for (o = 1; o <= options[c]; o++) {
        flags = flags " " flag[c, o]
        names = " " flag[c, o] (letter[c, o] == "" ? "" : " " letter[c, o])
        if (is_file(value[c, o]))
            files = files names
        else if (value[c, o] == "DIR")
            directories = directories names
        else if (value[c, o] != "")
            others = others names
    }
    printf "    %s)\n        flags='%s'\n", command[c], flags
    printf "        files='%s ' directories='%s '\n", files, directories
    printf "        others='%s '\n        ;;\n", others
}

END {
    name = "_" program
    gsub(/-/, "_", name)
    for (c = 1; c <= commands; c++)
        all = all command[c] " "
    print "# bash completion for " program "\n\n" name "() {"
    print "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}"
    print "    local flags files directories others"
    print "    COMPREPLY=()"
    print "    if ((COMP_CWORD == 1)); then"
    print "        COMPREPLY=($(compgen -W '" all "--help' -- \"$word\"))"
    print "        return"
    print "    fi"
    print "    case ${COMP_WORDS[1]} in"
    for (c = 1; c <= commands; c++)
        print_command(c)
    print "    esac"
    print "    # bash makes three words of --name=value."
    print "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}"
    print "    if [[ $directories == *\" $previous \"* ]]; then"
    print "        compopt -o dirnames"
    print "    elif [[ $others == *\" $previous \"* ]]; then"
    print "        return"
    print "    elif [[ $word == -* && $files != *\" $previous \"* ]]; then"
    print "        COMPREPLY=($(compgen -W \"$flags\" -- \"$word\"))"
    print "    else"
    print "        compopt -o default"
    print "    fi"
    print "}\n\ncomplete -F " name " " program
}
