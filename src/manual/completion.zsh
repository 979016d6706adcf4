#compdef vramscope
# Completion of vramscope for zsh.
#
# _vramscope_table COMMAND sets `specs` to the command's specifications for _arguments.

_vramscope() {
    local curcontext=$curcontext
    local -a specs
    if ((CURRENT == 2)) && [[ $PREFIX == -* ]]; then
        _arguments '--help[list the commands]' '--version[print the version]'
    elif ((CURRENT == 2)) || [[ $CURRENT == 3 && $words[2] == help ]]; then
        _vramscope_commands
    else
        shift words
        ((CURRENT--))
        curcontext=${curcontext%:*:*}:vramscope-$words[1]:
        _vramscope_table $words[1]
        (($#specs)) && _arguments -s -S : $specs
    fi
}
