"""Rewrites a command in one usual spelling, so that a pattern and a call can be compared word by word."""

from collections.abc import Sequence

from moorline.shell.launchers import PACKAGE_MANAGERS, is_own_command

_PROGRAMS = {
    "docker-compose": "docker compose",
    "py.test": "pytest",
    "gmake": "make",
    "gradlew": "gradle",
    "gradlew.bat": "gradle",
    "mvnw": "mvn",
    "dotnet-ef": "dotnet ef",
    "flyctl": "fly",
    "django": "manage.py",
    "django-admin": "manage.py",
}
# Other names of a subcommand. Each key is a program and its first arguments.
_SUBCOMMANDS = {
    "npm i": "npm install",
    "npm add": "npm install",
    "npm t": "npm test",
    "npm run test": "npm test",
    "npm run start": "npm start",
    "npm run-script": "npm run",
    **dict.fromkeys(("npm pu", "npm pub", "npm publ", "npm publi", "npm publis"), "npm publish"),
    "yarn npm publish": "yarn publish",
    "pnpm i": "pnpm install",
    "bun i": "bun install",
    "docker container rm": "docker rm",
    "docker container run": "docker run",
    "docker image rm": "docker rmi",
    "docker image push": "docker push",
    **dict.fromkeys(("gcloud alpha", "gcloud beta"), "gcloud"),
    "docker volume remove": "docker volume rm",
    **dict.fromkeys(("helm delete", "helm del", "helm un"), "helm uninstall"),
}
# Kubernetes' short names for the kinds of resource. Each kind also has a plural.
_RESOURCES = {
    "ns": "namespace",
    "po": "pod",
    "no": "node",
    "svc": "service",
    "deploy": "deployment",
    "sts": "statefulset",
    "cm": "configmap",
    "pv": "persistentvolume",
    "pvc": "persistentvolumeclaim",
    "crd": "customresourcedefinition",
    "secrets": "secret",
}
# Other names of an option, for a program or for one of its subcommands.
_OPTIONS = {
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "chmod": {"--recursive": "-R"},
    "kill": {"-KILL": "-9", "-SIGKILL": "-9"},
    "npm": {"--global": "-g"},
    "docker": {"--volumes": "-v", "--force": "-f", "--all": "-a"},
    "kubectl": {"--namespace": "-n", "--all-namespaces": "-A", "--filename": "-f"},
    "helm": {"--namespace": "-n"},
    "terraform": {"--auto-approve": "-auto-approve"},
    "git": {"--force": "-f", "--delete": "-d", "--all": "-a"},
    "git commit": {"--no-verify": "-n", "--all": "-a"},
    "git add": {"--force": "-f", "--all": "-A"},
    "git branch": {"--force": "-f", "--delete": "-d", "--move": "-m", "-D": "-d -f", "-M": "-m -f"},
}


def usual_words(program: str, arguments: Sequence[str]) -> list[str]:
    """Return the program and its arguments, with `--name=value` as two words and other names replaced."""
    words = [*_PROGRAMS.get(program, program).split(" "), *arguments]
    if program == "rake" and any(word.startswith("db:") for word in arguments):
        words[0] = "rails"
    # `pnpm run x` is `pnpm x`, but `bun run test` is not `bun test`.
    if (
        program in PACKAGE_MANAGERS
        and len(words) > 2
        and words[1] == "run"
        and not is_own_command(program, words[2])
    ):
        del words[1]
    if program == "cargo" and len(words) > 1 and words[1].startswith("+"):  # The toolchain.
        del words[1]
    for length in (3, 2):
        usual = _SUBCOMMANDS.get(" ".join(words[:length]))
        if usual:
            words[:length] = usual.split()
    options = _OPTIONS.get(" ".join(words[:2])) or _OPTIONS.get(words[0], {})
    respelt = [piece for word in words[1:] for piece in _respelt(word, options)]
    return [words[0], *respelt, *_implied_options(words)]


def other_names(operand: str, program: str, arguments: Sequence[str]) -> list[str]:
    """Return one of a call's operands, and the other words that a pattern may use for the same thing."""
    names = [operand, operand.removeprefix("./").rstrip("/") or "."]
    if program in ("terraform", "tofu") and operand == "apply" and {"-destroy", "--destroy"} & set(arguments):
        names.append("destroy")
    if program == "git" and "push" in arguments:  # `HEAD:main` pushes to `main`.
        names.append(operand.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/"))
    if program == "chmod":
        names.append(operand.removeprefix("0"))
    if program == "gradle":  # `:lib:publish` is the task `publish` of one project.
        names.append(operand.rpartition(":")[2])
    if program == "kubectl":
        word = operand.partition("/")[0]
        kind = _RESOURCES.get(word, word.removesuffix("s"))
        if kind in _RESOURCES.values():
            names += [kind, f"{kind}s", *(short for short, full in _RESOURCES.items() if full == kind)]
    return names


def _respelt(word: str, options: dict[str, str]) -> list[str]:
    if not word.startswith("-"):
        return [word]
    name, equals, value = word.partition("=")
    value_words = [value] if equals else []
    if name in options:
        return [*options[name].split(), *value_words]
    if name.startswith("-n") and len(name) > 2 and "--namespace" in options:  # As in `-nprod`.
        return ["-n", word[2:]]
    if is_cluster(name):
        letters = "".join(options.get(f"-{letter}", letter) for letter in name[1:])
        return ["-" + "".join(filter(str.isalnum, letters)), *value_words]
    return [name, *value_words]


def _implied_options(words: list[str]) -> list[str]:
    """Return the options that a command stands for without naming them: `git push origin +main` forces."""
    if words[:2] == ["git", "push"]:
        marks = {"+": "-f", ":": "-d"}
        return [marks[word[0]] for word in words[2:] if word[:1] in marks]
    return []


def is_cluster(word: str) -> bool:
    """Return True for letters such as `-xdf`, and False for one option with one dash, such as `-delete`."""
    return word.startswith("-") and word[1:].isalnum() and len(word) <= 5
