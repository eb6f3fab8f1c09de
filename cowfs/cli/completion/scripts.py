"""What each shell loads. None expands, splits or evaluates a candidate.

`cowfs __complete SHELL ...` prints `words`, `files` or `directories`, and then a candidate a line.
"""

_BASH = r"""_cowfs() {
    local -a reply
    mapfile -t reply < <(command cowfs __complete bash "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
    COMPREPLY=("${reply[@]:1}")
    case ${reply[0]-} in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    *) [[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace ;;
    esac
}
complete -F _cowfs cowfs
"""

_ZSH = r"""#compdef cowfs
_cowfs() {
    local -a typed reply found
    typed=("${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}")
    reply=("${(@f)$(command cowfs __complete zsh "${typed[@]}" 2>/dev/null)}")
    found=("${(@)reply[2,-1]}")
    case $reply[1] in
    files) compset -P '--*='; _files ;;
    directories) compset -P '--*='; _files -/ ;;
    *)
        compadd -S '' -- "${(@M)found:#*/}"
        compadd -- "${(@)found:#*/}"
        ;;
    esac
}
if [[ $funcstack[1] == _cowfs ]]; then _cowfs "$@"; else compdef _cowfs cowfs; fi
"""

_FISH = r"""function __cowfs_complete
    set -l typed (commandline -ct)
    set -l word (string unescape -- "$typed")
    set -l reply (command cowfs __complete fish (commandline -opc)[2..] "$word" 2>/dev/null)
    switch "$reply[1]"
        case files
            __fish_complete_path "$word"
        case directories
            __fish_complete_path "$word" | string match -er '/$|/\t'
        case words
            string join \n -- $reply[2..]
    end
end
complete -c cowfs -f -a '(__cowfs_complete)'
"""

SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}
