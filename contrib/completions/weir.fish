# Completion of weir for fish. Commands and options are read from --help, so they are never behind.

function __weir_commands
    weir --help 2>/dev/null | string replace -rf '^  ([a-z][a-z-]*) +' '$1\t'
end

function __weir_options
    set -l words (commandline -opc)
    weir $words[2] --help 2>/dev/null | string replace -rf '^  (?:-., )?(--[a-z-]+).*  +' '$1\t'
end

function __weir_wants_command
    set -l words (commandline -opc)
    test (count $words) -eq 1; or test "$words[-1]" = help
end

function __weir_wants_option
    not __weir_wants_command
    and not contains -- -- (commandline -opc)
    and string match -q -- '-*' (commandline -ct)
end

complete -c weir -n __weir_wants_command -f -a '(__weir_commands)'
complete -c weir -n __weir_wants_option -f -a '(__weir_options)'
complete -c weir -n 'test (commandline -opc)[-1] = --' -f -a '(__fish_complete_command)'
