# Completion of vramscope for fish.

# The options that take a value, each as "COMMAND OPTION".
set -g __vramscope_valued

# Whether the cursor is in the arguments of this command; or for '', where its name is due.
function __vramscope_in -a command
    set -l words (commandline -opc)
    test "$words[2]" = "$command"
end

# Prints the words of the command that is to be recorded. Fails if our own options may still come.
function __vramscope_recorded
    set -l words (commandline -opc)
    set -l command $words[2]
    set -e words[1..2]
    while string match -q -- '-*' $words[1]
        set -l option $words[1]
        set -e words[1]
        if test $option = --
            string escape -- $words
            return 0
        else if contains -- "$command $option" $__vramscope_valued
            set -e words[1]
        end
    end
    string escape -- $words
end

function __vramscope_complete_recorded
    set -l typed (__vramscope_recorded) (commandline -ct)
    complete --do-complete=" $typed"
end

# Prints each choice after the items that the list has so far.
function __vramscope_list
    set -l before (commandline -ct | string replace -r -- '^--[^=]*=' '' | string match -r '.*,')
    printf '%s\n' "$before"$argv
end

# Prints the arguments of `complete` for a kind of value, which its choices follow.
function __vramscope_kind -a kind
    switch $kind
        case file
            echo -F
        case folder
            printf '%s\n' -f -a '(__fish_complete_directories (commandline -ct | string replace -r -- "^--[^=]*=" ""))'
        case command
            printf '%s\n' -f -a '(__vramscope_complete_recorded)'
        case choice
            printf '%s\n' -f -a "$argv[2..]"
        case choices
            printf '%s\n' -f -a "(__vramscope_list $argv[2..])"
        case '*'
            echo -f
    end
end

function __vramscope_command -a name summary kind
    complete -c vramscope -n "__vramscope_in '' || __vramscope_in help" -a $name -d $summary
    complete -c vramscope -n "__vramscope_in $name" (__vramscope_kind "$kind")
    set -g __vramscope_condition "__vramscope_in $name"
    test "$kind" != command || set -a __vramscope_condition '&& not __vramscope_recorded >/dev/null'
end

# An option of the latest command. `letter` may be empty.
function __vramscope_option -a command name letter text kind
    set -l more
    test -n "$letter" && set more -s $letter
    if test -n "$kind"
        set -a more -r (__vramscope_kind $argv[5..])
        set -a __vramscope_valued "$command --$name" "$command -$letter"
    end
    complete -c vramscope -n "$__vramscope_condition" -l $name -d $text $more
end

complete -c vramscope -n "__vramscope_in '' || __vramscope_in help" -f
complete -c vramscope -n "__vramscope_in ''" -s h -l help -d 'List the commands'
complete -c vramscope -n "__vramscope_in ''" -s V -l version -d 'Print the version'
