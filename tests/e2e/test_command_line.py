"""Help, mistakes, the man page, completion and installation: what is common to every command."""

import os
import pty
import re
import shlex
import subprocess

import pytest

from compiler import ROOT

FIXED_NAMES = """record control report summary processes tree annotate threads waits locks calls diff view export import
    events doctor""".split()


def commands(spent):
    return re.findall(r"^  (\w+)  +[A-Z]", spent.run("--help").stdout, re.MULTILINE)


def long_options(text):
    return set(re.findall(r"^ {2}(?:-\w, | {4})(--[\w-]+)", text, re.MULTILINE))


def on_terminal(spent, *arguments, **env):
    ours, theirs = pty.openpty()
    with spent.start(*arguments, stdout=theirs, stderr=theirs, env={"TERM": "xterm", **env}):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                shown += screen.read(4096)
    return shown.decode()


def test_version_and_overview(spent):
    assert re.fullmatch(r"spent \d+\.\d+\.\d+\n", spent.run("--version").stdout)
    assert set(commands(spent)) >= set(FIXED_NAMES)
    bare = spent.run(status=2)
    assert (bare.stdout, bare.stderr) == ("", spent.run("--help").stdout)


def test_every_command_has_help_with_examples_that_use_its_options(spent):
    for name in commands(spent):
        text = spent.run(name, "--help", env={"COLUMNS": 80}).stdout
        assert text == spent.run("help", name, env={"COLUMNS": 80}).stdout
        explanation, examples = text.split("\nExamples:\n")
        assert max(map(len, explanation.splitlines()[1:])) <= 80
        for line in re.findall(rf"^  spent {name} ([^|>&;]*?)(?:[|>&;].*)?$", examples, re.MULTILINE):
            used = {word.split("=")[0] for word in shlex.split(line.split(" -- ")[0]) if word.startswith("--")}
            assert used <= long_options(text), f"{name} {line}"


def test_no_command_has_two_options_of_one_name(spent):
    for name in commands(spent):
        forms = re.findall(r"^ {2}(?:(-\w), | {4})(--[\w-]+)", spent.run(name, "--help").stdout, re.MULTILINE)
        names = [form for pair in forms for form in pair if form]
        assert len(names) == len(set(names)), name


@pytest.mark.parametrize("arguments, status, message", [
    (["report", "--fromat", "csv"], 2, "did you mean '--format'?"),
    (["report", "--format", "xml"], 2, "text, csv or json"),
    (["annotate"], 2, "annotate needs FUNCTION"),
    (["reprot"], 127, "did you mean 'report'?"),
    (["-F", "fast", "true"], 125, "'fast' is not a whole number"),
    (["--no-such-option", "true"], 125, "unknown option '--no-such-option'"),
    (["help", "\033[2J"], 2, "'\\x1b[2J'"),
])
def test_mistakes_are_explained(spent, tmp_path, arguments, status, message):
    result = spent.run(*arguments, status=status)
    assert message in result.stderr
    assert not result.stdout and not list(tmp_path.iterdir())


def test_options_end_at_the_program(spent):
    assert spent.run("-q", "echo", "-o", "--help").stdout == "-o --help\n"
    assert "diffutils" in spent.run("-q", "--", "diff", "--version").stdout


def test_a_failed_write_is_an_error(spent):
    assert "No space left" in spent.shell("$SPENT --help >/dev/full", status=1).stderr


def test_closed_descriptors_stay_closed_and_spoil_nothing(spent):
    spent.shell("$SPENT -o r.spent sh -c 'test ! -e /proc/$$/fd/1 -a ! -e /proc/$$/fd/2' >&- 2>&-")
    assert "partial" not in spent.open("r.spent").run("summary").stdout


def test_colour_only_on_a_terminal_that_wants_it(spent):
    assert "\033[" in on_terminal(spent, "--help")
    assert "\033" not in on_terminal(spent, "--help", NO_COLOR="1")
    assert "\033" not in on_terminal(spent, "--help", TERM="dumb")
    assert "\033" not in spent.run("--help").stdout


def test_man_page_has_every_option(spent):
    page = spent.execute("man", "--warnings", "-l", "-", stdin=spent.run("help", "--man").stdout_bytes,
                         env={"MANWIDTH": 200})
    assert not page.stderr
    for name in commands(spent):
        assert f"spent {name} " in page.stdout
        assert [option for option in long_options(spent.run(name, "--help").stdout) if option not in page.stdout] == []


def complete_in_bash(line):
    words = shlex.join(re.findall(r"[^ =]+|=|(?<= )$", line))
    script = f"""source <(spent completion bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _spent spent; printf '%s\\n' "${{COMPREPLY[@]}}" """
    return "bash", "-c", script


def complete_in_fish(line):
    return "fish", "--no-config", "-c", f"spent completion fish | source; complete -C '{line}' | cut -f1"


def complete_in_zsh(line):
    # zsh completes only at a prompt, so the script types into one.
    script = f"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -uD; source <(spent completion zsh); setopt menu_complete'
        zpty -w shell 'show() {{ print -l -- "" "RESULT:${{BUFFER##* spent }}:END"; exit }}'
        zpty -w shell 'zle -N show; bindkey "^B" show'
        zpty -w shell $'{line}\\t\\C-b'
        zpty -r shell shown '*RESULT:spent*:END*'
        print -r -- ${{${{(z)${{${{shown##*RESULT:}}%%:END*}}}}[-1]}}"""
    return "zsh", "-fc", script


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
@pytest.mark.parametrize("line, expected", [
    ("spent annot", "annotate"),
    ("spent --no-sta", "--no-stacks"),
    ("spent report --limit 3 --form", "--format"),
    ("spent report --format j", "json"),
    ("spent report --format=j", "json"),
    ("spent completion fi", "fish"),
])
def test_completion(spent, tmp_path, complete, line, expected):
    env = {"PATH": f"{spent.path.parent}:/usr/bin:/bin", "HOME": tmp_path, "TERM": "xterm"}
    offered = spent.execute(*complete(line), env=env).stdout.split()
    assert [word.split("=")[-1] for word in offered] == [expected]


def test_the_package_stands_alone(spent, tmp_path, program):
    subprocess.run(["cpack", "--config", ROOT / "build" / "CPackConfig.cmake", "-B", tmp_path,
                    "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip"], check=True)
    package, = tmp_path.glob("*.deb")
    assert re.search(r"\blibelf1\b", spent.execute("dpkg-deb", "--field", package, "Depends").stdout)
    spent.execute("dpkg-deb", "--extract", package, "root")
    for name in ["man/man1/spent.1.gz", "bash-completion/completions/spent", "zsh/vendor-completions/_spent",
                 "fish/vendor_completions.d/spent.fish", "doc/spent/copyright", "doc/spent/notices"]:
        assert (tmp_path / "root/usr/share" / name).stat().st_size
    assert "count_down" in spent.as_plain_user().execute("root/usr/bin/spent", program("take_turns"),
                                                         "100000000").stderr
