# Completion of vramscope for bash. It works without the bash-completion package too.
# shellcheck shell=bash
#
# _vramscope_table COMMAND WORD sets `takes` to a kind, followed by its choices. WORD is an option,
# for its value; -, for the options; or empty, for the other arguments.

# _vramscope_offer TAKES WORD
_vramscope_offer() {
    local kind=${1%% *} choices=${1#* } before=
    [[ $kind == choices && $2 == *,* ]] && before=${2%,*},
    case $kind in
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    choice*) mapfile -t COMPREPLY < <(compgen -P "$before" -W "$choices" -- "${2#"$before"}") ;;
    esac
}

# _vramscope_recorded INDEX WORD, for the command that begins at COMP_WORDS[INDEX].
_vramscope_recorded() {
    if declare -F _comp_command_offset >/dev/null; then
        _comp_command_offset "$1"
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)) && [[ $2 != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
    else
        compopt -o default
    fi
}

_vramscope() {
    local command='' takes='' operand options_ended='' i
    COMPREPLY=()
    ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
    _vramscope_table "$command" ''
    operand=$takes takes=''

    # bash splits --format=pprof into three words. `takes` is set while a value is due.
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == [=:] ]]; then
            takes=${takes:-file}
        elif [[ $takes ]]; then
            takes=''
        elif [[ ! $options_ended && ${COMP_WORDS[i]} == -- ]]; then
            options_ended=yes
        elif [[ ! $options_ended && ${COMP_WORDS[i]} == -?* ]]; then
            _vramscope_table "$command" "${COMP_WORDS[i]}"
        elif [[ $operand == command ]]; then
            break
        fi
    done

    if ((i >= COMP_CWORD)) && [[ ! $takes && ! $options_ended && $2 == -* ]]; then
        _vramscope_table "$command" -
    fi
    if [[ ! $takes && $operand == command ]]; then
        _vramscope_recorded "$i" "$2"
    else
        _vramscope_offer "${takes:-$operand}" "$2"
    fi
}

complete -F _vramscope vramscope
