# Completion for kymo. The command itself says what may follow.

function __kymo_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l lines ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
    string join \n -- $lines[1..-2]
    switch "$lines[-1]"
        case files
            set -l option (string match -r -- '^--[^=]*=' "$typed")
            set -l path (string replace -r -- '^--[^=]*=' '' "$typed")
            string join \n -- "$option"(__fish_complete_path "$path")
        case 'command *'
            set -l first (math (string split ' ' $lines[-1])[2] + 2)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) "$typed")
    end
end

complete -c kymo -f -a '(__kymo_complete)'
