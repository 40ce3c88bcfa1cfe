# Completion for fsprism. The commands, options and choices come from its own help.
_fsprism() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} help choices=
  if ((COMP_CWORD == 1)); then
    choices=$("$1" --help | awk '/^  [a-z]+  / || /^  [a-z]+ [A-Z]/ { print $1 }')
  elif [[ $before == --workload ]]; then
    choices=$("$1" bench --list | awk '{ print $1 }')
  else
    help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed '/^Example/,$d; /^ \{20\}/d; s/^ -[a-z],//')
    if [[ $word == -* ]]; then
      choices=$(awk '$1 ~ /^--/ { print $1 }' <<<"$help")
    else
      choices=$(awk -v option="$before" '$1 == option && $2 ~ /\|/ { print $2 }' <<<"$help" |
        tr '|' '\n' | grep -v '[A-Z]')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _fsprism fsprism
