# shellcheck shell=bash
# Completion for kymo, for bash-completion. The command itself says what may follow.

_kymo() {
    # shellcheck disable=SC2034 # _init_completion sets them all.
    local cur prev words cword
    _init_completion -n =: || return

    local -a lines
    mapfile -t lines < <("${1/#\~\//$HOME/}" __complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    ((${#lines[@]} > 0)) || return
    local more=${lines[-1]} line
    unset 'lines[-1]'

    if [[ $more == command\ * ]]; then
        # Bash has cut the words at = and :, so find the same place among its pieces.
        local before pieces='' offset=0
        printf -v before %s "${words[@]:0:${more#* }+1}"
        while ((${#pieces} < ${#before} && offset < COMP_CWORD)); do
            pieces+=${COMP_WORDS[offset++]}
        done
        _command_offset "$offset"
        return
    fi

    # Only the last such piece, $2, is replaced.
    local kept=${cur%"$2"}
    if [[ $more == files ]]; then
        [[ $cur == --*=* ]] && cur=${cur#*=}
        _filedir
    fi
    for line in "${lines[@]}"; do
        line=${line%%$'\t'*}
        COMPREPLY+=("${line#"$kept"}")
    done
} && complete -F _kymo kymo
