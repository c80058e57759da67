# shellcheck shell=bash
# Completion of weir for bash. Commands and options are read from --help, so they are never behind.

_weir_commands() {
    "$1" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p'
}

_weir_options() {
    "$1" "$2" --help 2>/dev/null | sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p'
}

_weir() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 choices

    # An empty reply falls back on file names.
    COMPREPLY=()
    if [[ $COMP_CWORD -eq 1 || $previous == help ]]; then
        choices=$(_weir_commands "$program")
    elif [[ ${COMP_WORDS[1]} == run && $previous =~ ^(run|--)$ && $word != -* ]]; then
        choices=$(compgen -c -- "$word")
    elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
        choices=$(_weir_options "$program" "${COMP_WORDS[1]}")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _weir weir
