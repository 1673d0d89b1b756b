"""The launchers that Moorline knows: programs whose job is to start another command.

One needs a row here only if the general rule in `guesses.py` would misread it.
"""

from typing import NamedTuple

from moorline.shell.commands import GIT_OPTIONS_WITH_VALUES


class LauncherSyntax(NamedTuple):
    """Says where the command is among a launcher's arguments. Lists of options have blanks between them."""

    valued: str = ""  # Its options that take a value.
    own_operands: int = 0  # How many operands of its own come before the command.
    script_options: str = ""  # Its options whose value is shell text.
    folder_options: str = ""  # Its options that choose the folder in which the command runs.
    # How its other operands are run: as one program's `words`, `joined` into shell text,
    # `each` as shell text of its own, or `never`.
    operands: str = "words"
    remote: bool = False  # The command runs in a container or on another machine.

    @property
    def all_valued(self) -> str:
        return f"{self.valued} {self.script_options} {self.folder_options}"


_UV = LauncherSyntax(
    "-p -w --from --with --with-requirements --python --project --package --extra --group --only-group "
    "--env-file --index --index-url --spec --color --cache-dir",
    folder_options="--directory",
)
_NPX = LauncherSyntax("-p --package -w --workspace --prefix --registry", script_options="-c --call")
PNPM = LauncherSyntax(
    "-F --filter --package --workspace-concurrency --reporter --loglevel", folder_options="-C --dir"
)
YARN = LauncherSyntax("-p --package --from --include --exclude -j --jobs", folder_options="--cwd")
BUN = LauncherSyntax("-p --package -F --filter --env-file", folder_options="--cwd")
_CONTAINER = LauncherSyntax(
    "-e -v -w -u -p -m -l -h -H -c --env --env-file --volume --volumes-from --mount --workdir --user --publish "
    "--name --network --net --platform --entrypoint --label --memory --cpus --gpus --device --cap-add "
    "--add-host --hostname --pull --restart --security-opt --shm-size --tmpfs --ulimit --context",
    own_operands=1,
    remote=True,
)
_COMPOSE = _CONTAINER._replace(
    valued=f"{_CONTAINER.valued} -f --file --project-name --project-directory --profile --index"
)
_KUBERNETES = LauncherSyntax(
    "-n -c --namespace --container --context --kubeconfig --image --env --restart",
    own_operands=1,
    remote=True,
)
_CONDA = LauncherSyntax("-n -p --name --prefix", folder_options="--cwd")

# Each key is a program, with the subcommand after which it starts something.
LAUNCHERS: dict[str, LauncherSyntax] = {
    # The system.
    "sudo": LauncherSyntax(
        "-u -g -h -p -C -R -T -U -r -t --user --group --host --prompt", folder_options="-D --chdir"
    ),
    "doas": LauncherSyntax("-u -C"),
    "su": LauncherSyntax(script_options="-c --command", operands="never"),
    "env": LauncherSyntax("-u -S -P --unset --split-string", folder_options="-C --chdir"),
    **dict.fromkeys(("command", "builtin", "coproc", "nohup", "setsid", "busybox"), LauncherSyntax()),
    **dict.fromkeys(("chronic", "unbuffer", "corepack", "cross-env", "winpty"), LauncherSyntax()),
    # Where the grammar has lost its way, it takes keywords for programs.
    **dict.fromkeys(("{", "!", "if", "then", "elif", "else", "while", "until", "do"), LauncherSyntax()),
    "exec": LauncherSyntax("-a"),
    "caffeinate": LauncherSyntax("-t -w"),
    "time": LauncherSyntax("-f -o --format --output"),
    "nice": LauncherSyntax("-n --adjustment"),
    "ionice": LauncherSyntax("-c -n"),
    "stdbuf": LauncherSyntax("-i -o -e"),
    "strace": LauncherSyntax("-o -e -p -s"),
    "xvfb-run": LauncherSyntax("-n -s -e -f -w --server-args --server-num"),
    "timeout": LauncherSyntax("-s -k --signal --kill-after", own_operands=1),
    "flock": LauncherSyntax("-w -E --timeout", own_operands=1, script_options="-c --command"),
    "xargs": LauncherSyntax("-I -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file"),
    "watch": LauncherSyntax("-n --interval", operands="joined"),
    "watchexec": LauncherSyntax("-e -w -i -f --exts --watch --ignore --filter", operands="joined"),
    "entr": LauncherSyntax(operands="joined"),
    "cargo watch": LauncherSyntax("-w -i -x -d", script_options="-s --shell", operands="joined"),
    "cross-env-shell": LauncherSyntax(operands="joined"),
    **dict.fromkeys(("start-server-and-test", "start-test"), LauncherSyntax(operands="each")),
    "shx": LauncherSyntax(),
    "parallel": LauncherSyntax("-j -n -I --jobs", operands="joined"),
    "hyperfine": LauncherSyntax(
        "-w -r -n --warmup --runs", script_options="-p -s --prepare --setup", operands="each"
    ),
    "concurrently": LauncherSyntax("-n -c -p -s --names --prefix-colors --prefix --success", operands="each"),
    **dict.fromkeys(
        ("tmux new", "tmux new-session", "tmux new-window", "tmux split-window"),
        LauncherSyntax("-s -n -t -L -S", folder_options="-c", operands="joined"),
    ),
    "tmux send-keys": LauncherSyntax("-t -L -S", operands="each"),
    # Environments.
    "direnv exec": LauncherSyntax(own_operands=1),
    "sops exec-env": LauncherSyntax(own_operands=1, operands="joined"),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _CONDA),
    # Python and Ruby.
    **dict.fromkeys(("uvx", "uv run", "uv tool run", "pipx run"), _UV),
    **dict.fromkeys(
        ("poetry run", "pdm run", "pipenv run", "hatch run"), LauncherSyntax("-C -P -p -e --directory")
    ),
    "bundle exec": LauncherSyntax(),
    "composer exec": LauncherSyntax(),
    # JavaScript. pnpm, yarn and bun also start a program with no subcommand: see `launchers.py`.
    **dict.fromkeys(("npx", "npm exec", "npm x"), _NPX),
    **dict.fromkeys(("pnpx", "pnpm exec", "pnpm dlx"), PNPM),
    **dict.fromkeys(("yarn exec", "yarn dlx", "yarn run"), YARN),
    **dict.fromkeys(("bunx", "bun x", "bun run"), BUN),
    "deno run": LauncherSyntax("-c --config"),
    # Git.
    "git submodule foreach": LauncherSyntax(GIT_OPTIONS_WITH_VALUES, operands="joined"),
    "git bisect run": LauncherSyntax(GIT_OPTIONS_WITH_VALUES),
    "git rebase": LauncherSyntax(GIT_OPTIONS_WITH_VALUES, script_options="-x --exec", operands="never"),
    # Containers and other machines.
    **{
        f"{program} {verb}": launcher
        for program, launcher in {
            **dict.fromkeys(("docker", "docker container", "podman", "nerdctl"), _CONTAINER),
            **dict.fromkeys(
                ("docker compose", "docker-compose", "podman compose", "podman-compose"), _COMPOSE
            ),
            **dict.fromkeys(("kubectl", "oc"), _KUBERNETES),
        }.items()
        for verb in ("run", "exec")
    },
    "ssh": LauncherSyntax(
        "-i -p -l -o -F -J -L -R -D -b -c -E -S -W", own_operands=1, operands="joined", remote=True
    ),
}
