# Bash completion for clpulse. It reads the subcommands and options from --help.
# shellcheck shell=bash

_clpulse() {
  local current=${COMP_WORDS[COMP_CWORD]} path=() help word i skip=0
  help=$("$1" --help 2>/dev/null)
  for ((i = 1; i < COMP_CWORD; ++i)); do
    word=${COMP_WORDS[i]}
    if [[ $word == = ]]; then
      skip=1
    elif ((skip)); then
      skip=0
    elif [[ $word == -?* && $word != -- ]]; then
      grep -qE -- "^ +$word [^ ]" <<<"$help" && skip=1
    elif [[ $help == *Subcommands:* ]]; then
      path+=("$word")
      help=$("$1" "${path[@]}" --help 2>/dev/null)
    elif [[ $help == *'COMMAND...'* && "${path[*]} $i" != 'simulate 2' ]]; then
      [[ $word == -- ]] && ((++i))
      _clpulse_command "$i"
      return
    fi
  done

  local words=
  if ((skip)); then
    words=$(sed -nE "s/^ +$word [^{ ]*\{([^}]*)\}.*/\1/p" <<<"$help" | tr , ' ')
  elif [[ $current == -* ]]; then
    words=$(grep -oE -- '^ +(-.,)?--[a-z-]+' <<<"$help" | grep -oE -- '--[a-z-]+')
  elif [[ $help == *Subcommands:* ]]; then
    words=$(sed -nE '/^Subcommands:/,/^$/s/^  ([a-z]+).*/\1/p' <<<"$help")
  elif [[ "${path[*]} $COMP_CWORD" == 'simulate 2' ]]; then
    words=$(sed -nE '/^Drivers:/,/^$/s/^  ([a-z-]+).*/\1/p' <<<"$help")
  elif [[ $help == *'COMMAND...'* ]]; then
    _clpulse_command "$COMP_CWORD"
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# Completes the user's program, which begins at that word.
_clpulse_command() {
  if declare -F _command_offset >/dev/null; then
    _command_offset "$1"
  elif (($1 == COMP_CWORD)); then
    mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
  fi
}

complete -o default -F _clpulse clpulse
