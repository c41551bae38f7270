#compdef spent
# Completion for spent in zsh.
_spent() {
    local -a answer offers
    answer=("${(@f)$(${~words[1]} completion --words -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
    offers=("${(@)${(@)${(@)answer[2,-1]//:/\\:}%$'\t'}/$'\t'/:}")
    (( $#offers )) && _describe -t words spent offers
    compset -P '--*='
    case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    programs) _command_names -e ;;
    processes) _pids ;;
    esac
    (( compstate[nmatches] ))
}

if [[ $funcstack[1] == _spent ]]; then
    _spent "$@"
else
    compdef _spent spent
fi
