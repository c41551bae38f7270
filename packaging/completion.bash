# shellcheck shell=bash
# Completion for spent in bash.
_spent() {
    local typed=${COMP_WORDS[COMP_CWORD]} answer more=()
    [[ $typed != = ]] || typed=
    mapfile -t answer < <("${1/#\~/$HOME}" completion --words -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$typed" 2>/dev/null)
    case ${answer[0]-} in
    files) compopt -o default 2>/dev/null ;;
    folders) compopt -o dirnames 2>/dev/null ;;
    programs)
        if [[ $typed == */* || $typed == .* ]]; then
            compopt -o default 2>/dev/null
        else
            mapfile -t more < <(compgen -c -- "$typed")
        fi
        ;;
    processes) mapfile -t more < <(cd /proc && compgen -G "${typed:-[1-9]}*") ;;
    esac
    answer=("${answer[@]:1}")
    COMPREPLY=("${answer[@]%%$'\t'*}" "${more[@]}")
}
complete -F _spent spent
