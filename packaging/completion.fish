# Completion for spent in fish.
function __spent_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer ($words[1] completion --words -- $words[2..] "$typed" 2>/dev/null)
    string join \n -- $answer[2..]
    switch "$answer[1]"
        case files
            __fish_complete_path "$typed"
        case folders
            __fish_complete_directories "$typed"
        case programs
            complete --do-complete "$typed"
        case processes
            __fish_complete_pids
    end
end

complete --command spent --no-files --arguments '(__spent_complete)'
