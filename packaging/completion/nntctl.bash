# Completion of nntctl for bash. nntctl itself says what may come next.
# shellcheck shell=bash

# Sets `words` to what has been typed, unquoted, and joined again where bash splits at = and :.
_nntctl_words() {
    local word joins=''
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        word=${word//[\\\"\']/}
        if ((${#words[@]})) && [[ $word == [=:] || ($joins && $word) ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
        joins=''
        [[ $word != [=:] ]] || joins=yes
    done
}

_nntctl() {
    local words=() kind candidate
    _nntctl_words
    # Bash replaces only what follows the last = or :.
    local value=${words[-1]#--*=}
    local kept=${value%"${value##*[=:]}"}

    # Not compgen -W, which would expand a name as if it had been typed.
    COMPREPLY=()
    {
        read -r kind || return 0
        while IFS= read -r candidate; do
            candidate=${candidate#"$kept"}
            if [[ ${COMP_WORDS[COMP_CWORD]} != *[\"\']* ]]; then
                COMPREPLY+=("$(printf %q "$candidate")")
            elif [[ $candidate != *[^[:alnum:]\ ._-]* ]]; then
                # Within a quotation, escapes would mean something else.
                COMPREPLY+=("$candidate")
            fi
        done
    } < <("${1/#\~\//$HOME/}" --complete "${words[@]}" 2>/dev/null)

    # Bash then offers paths where no name fits.
    [[ $kind != files ]] || compopt -o default 2>/dev/null
    return 0
}

complete -F _nntctl nntctl
