"""Print a script that completes commands, groups and keys in your shell."""

import re
from collections.abc import Iterable, Sequence

from mlrl.cli.main import command_names
from mlrl.utils.arguments import Parser
from mlrl.utils.files import shipped

# The scripts contain the words, because running mlrl at each Tab would wait for torch to load.
_SCRIPTS = {
    "bash": """_mlrl() {
  local line=${COMP_LINE:0:COMP_POINT} words='@KEYS@'
  local word=${line##* }
  [[ $word == *=* ]] && words='@CHOICES@'
  [[ $COMP_CWORD == 1 ]] && words+=' @COMMANDS@'
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  [[ ${COMPREPLY[0]} == *= ]] && compopt -o nospace 2>/dev/null
  [[ $word == *=* && $COMP_WORDBREAKS == *=* ]] && COMPREPLY=("${COMPREPLY[@]#*=}")
  return 0
}
complete -o default -F _mlrl mlrl""",
    "zsh": """_mlrl() {
  (( CURRENT == 2 )) && compadd -- @COMMANDS@
  if [[ $PREFIX == *=* ]]; then compadd -Q -- @CHOICES@; else compadd -Q -S '' -- @KEYS@; fi
  compset -P '*='
  _files
}
compdef _mlrl mlrl""",
    "powershell": """Register-ArgumentCompleter -Native -CommandName mlrl -ScriptBlock {
  param($word)
  $words = if ($word.Contains('=')) { '@CHOICES@' } else { '@COMMANDS@ @KEYS@' }
  if ($word) { $words.Split(' ').Where({ $_.StartsWith($word) }) }
}""",
}


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="mlrl completion",
        description=__doc__,
        epilog="Save the script, and load it from your shell's profile. Regenerate it after an upgrade.",
    )
    parser.add_argument("shell", choices=_SCRIPTS)
    script = _SCRIPTS[parser.parse_args(arguments).shell]

    choices = _choices()
    words = {
        "@COMMANDS@": command_names(),
        "@KEYS@": [f"{key}=" for key in choices],
        "@CHOICES@": [f"{key}={choice}" for key, own in choices.items() for choice in own],
    }
    for mark, listed in words.items():
        script = script.replace(mark, _shell_safe(listed))
    print(script)
    return 0


def _choices() -> dict[str, set[str]]:
    """The known values of each group and key."""
    from mlrl.config.groups import Groups
    from mlrl.config.keys import Section, keys_of, sections
    from mlrl.search.sweep.settings import SweepSettings

    groups = [folder.name for folder in shipped("conf").iterdir() if folder.is_dir()]
    choices = {group: set(Groups().options(group)) for group in groups}
    listed = {section.title: section for section in sections()}
    for section in [*listed.values(), Section("sweep", "sweep.", keys_of(SweepSettings))]:
        source: Section | None = section
        while source:
            for key in source.keys:
                choices.setdefault(section.prefix + key.name, set()).update(key.choices)
            source = listed.get(source.extends or "")
    return choices


def _shell_safe(words: Iterable[str]) -> str:
    """Join the words, leaving out any with characters that are special to a shell."""
    return " ".join(sorted(word for word in words if re.fullmatch(r"[\w.=-]+", word)))
