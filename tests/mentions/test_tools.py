"""A note that names a tool in plain words is withheld once the project drops that tool, and not before."""

import json

import pytest


def packages(*names, **fields):
    return json.dumps({"devDependencies": dict.fromkeys(names, "^3.1.0"), **fields}, indent=2)


def workflow(*steps):
    return {
        ".github/workflows/ci.yml": "jobs:\n  lint:\n    steps:\n" + "".join(f"      - {s}\n" for s in steps)
    }


def hooks(*ids):
    return {".pre-commit-config.yaml": "repos:\n  - hooks:\n" + "".join(f"      - id: {id}\n" for id in ids)}


def pom(artifact, version):
    return {
        "pom.xml": f"<project><properties><it.version>{version}</it.version></properties>\n<parent>"
        f"<artifactId>{artifact}</artifactId>\n<version>${{it.version}}</version></parent></project>\n"
    }


def web(*names, **fields):
    return {"web/package.json": packages(*names, **fields)}


# Each row: a text, files that make it true, a change that leaves it true, and a change that makes it false.
NOTES = [
    (
        "We lint with flake8.",
        {"requirements/dev.txt": "flake8==6\n", "setup.cfg": "[flake8]\nmax-line-length = 80\n"},
        {"requirements/dev.txt": "", **hooks("flake8")},
        {**hooks("ruff"), "shop/old.py": "# flake8: noqa\n", ".flake8": ""},
    ),
    (
        "Types are checked by mypy.",
        {"tox.ini": "[testenv:typing]\ncommands = mypy src\n"},
        {"tox.ini": "", "noxfile.py": 'def typing(session):\n    session.run("mypy")\n'},
        {"noxfile.py": 'def typing(session):\n    session.run("pyright")  # Was mypy.\n'},
    ),
    (
        "Lint with `flake8` before you push.",
        workflow("run: python -m flake8 ."),
        workflow("run: make lint") | {"Makefile": "lint:\n\tuvx flake8\n"},
        {"Makefile": "lint:\n\truff check\n"},
    ),
    ("Run `black --check .` first.", hooks("black"), hooks("black", "isort"), hooks("ruff-format")),
    (
        "CI runs golangci-lint.",
        workflow("uses: golangci/golangci-lint-action@v3"),
        workflow("run: golangci-lint run"),
        workflow("run: go vet ./..."),
    ),
    ("CI runs on Travis.", {".travis.yml": "os: linux\n"}, {".travis.yml": "os: osx\n"}, ".travis.yml"),
    ("We use yarn.", {"yarn.lock": ""}, web(packageManager="yarn@4.1.0"), ("yarn.lock", "web/package.json")),
    ("The app calls the API through axios.", web("axios", "vue"), web("axios"), web("ky")),
    ("Utilities come from lodash.", web("lodash"), web("lodash-es"), web("remeda")),
    ("Tests run on Vitest.", web("vitest"), web(devDependencies={"vitest": "npm:other@1"}), web("jest")),
    ("Mail goes through @sendgrid/mail.", web("@sendgrid/mail"), web("@sendgrid/mail", "ky"), web("resend")),
    (
        "We build with Vite 3.",
        web("vite"),
        web(devDependencies={"vite": "catalog:"}) | {"pnpm-workspace.yaml": "catalog:\n  vite: ^3.2.0\n"},
        {"pnpm-workspace.yaml": "catalog:\n  vite: ^4.0.0\n"},
    ),
    ("Styling is Tailwind.", web("tailwindcss"), web("@tailwindcss/vite"), web("sass")),
    ("Icons are Font Awesome.", web("@fortawesome/fontawesome-free"), web("font-awesome"), web("lucide")),
    ("The site is built with Next.js.", web("next", "react"), web("next"), web("astro")),
    (
        "State is kept with redux, immer and zustand.",
        web("redux", "immer", "zustand"),
        {},
        web("redux", "immer"),
    ),
    (
        "Arguments are parsed with click.",
        {"requirements.txt": "click==8.1\n"},
        {"requirements.txt": "click==8.2\n"},
        {"requirements.txt": "typer\n"},
    ),
    (
        "Logging uses Serilog.",
        {"App/App.csproj": '<PackageReference Include="Serilog.AspNetCore" Version="8.0.0" />\n'},
        {"App/App.csproj": '<PackageReference Include="Serilog" Version="9.0.0" />\n'},
        {"App/App.csproj": '<PackageReference Include="NLog" Version="5.0.0" />\n'},
    ),
    (
        "We are on Spring Boot 2.4.",
        pom("spring-boot-starter-parent", "2.4.5"),
        pom("spring-boot-starter-parent", "2.4.9"),
        pom("spring-boot-starter-parent", "3.0.0"),
    ),
    (
        "We target Java 8.",
        {"pom.xml": "<java.version>1.8</java.version>"},
        {"pom.xml": "<java.version>8</java.version>"},
        {"pom.xml": "<java.version>17</java.version>"},
    ),
    (
        "The local database is MySQL 5.7.",
        {"compose.yml": "db:\n  image: mysql:5.7\n"},
        {"compose.yml": "db:\n  image: mysql:5.7.44\n"},
        {"compose.yml": "db:\n  image: mysql:8.0\n"},
    ),
    (
        "The server is axum 0.7.",
        {"server/Cargo.toml": '[dependencies]\naxum = "0.7.4"\n'},
        {"server/Cargo.toml": "", "crates/api/Cargo.toml": '[dependencies]\naxum = "0.7.5"\n'},
        {"crates/api/Cargo.toml": '[dependencies]\naxum = "0.8"\n'},
    ),
    (
        "Static analysis is at level 5.",
        {"phpstan.neon.dist": "parameters:\n  level: 5\n"},
        {"phpstan.neon.dist": "parameters:\n  level: 5\n  paths: []\n"},
        {"phpstan.neon.dist": "parameters:\n  level: 8\n"},
    ),
    (
        "pnpm db:seed fills the database.",
        web(scripts={"db:seed": "a"}),
        web(scripts={"db:seed": "b"}),
        web(scripts={"seed": "b"}),
    ),
    ("We don't use React Query.", web("react"), web("react", "query-string"), web("@tanstack/react-query")),
    ("We don't use Nx or Lerna.", web("vite"), web("turbo"), {"lerna.json": "{}"}),
    ("We use pytest, not nose.", hooks("pytest"), {"shop/face.py": "nose = 1\n"}, hooks("pytest", "nose")),
    ("There is no Gradle build.", pom("shop", "1"), {"docs/build.gradle": ""}, {"build.gradle": ""}),
    (
        "Postgres is not supported.",
        web("mysql2"),
        web("sqlite3"),
        {"compose.yml": "db:\n  image: postgres:16\n"},
    ),
]


@pytest.mark.parametrize(("text", "files", "harmless", "fatal"), NOTES, ids=[row[0] for row in NOTES])
def test_a_note_on_a_tool_is_withheld_when_the_tool_changes(repo, project, text, files, harmless, fatal):
    repo.write(files)
    repo.commit()
    saved = project.memory.remember(text)
    assert saved.verdict == "fresh"
    repo.write(harmless)
    assert project.memory.get(saved.id).verdict == "fresh"
    if isinstance(fatal, dict):
        repo.write(fatal)
    else:
        for path in [fatal] if isinstance(fatal, str) else fatal:
            (repo.root / path).unlink()
    shown = project.memory.get(saved.id)
    assert shown.verdict == "stale"
    assert all(evidence.diff for evidence in shown.evidence)


@pytest.mark.parametrize(
    "text",
    [
        "Buttons are round, styled with care.",
        "Orders are tested with mock data.",
        "Comments are written with markdown.",
        "Helpers live beside their callers.",
        "Paths are compared without case on Windows.",
        "The archive is fetched with curl.",
        "We are migrating from webpack.",
        "We will drop webpack next year.",
        "Bundlers such as webpack inline it.",
        "Never build with webpack.",
        "There is no API for refunds.",
        "The customer is not charged twice.",
        "The folder is mounted at /settings in the image.",
    ],
)
def test_a_word_that_is_a_tool_only_by_chance_assumes_nothing(repo, project, text):
    repo.write(web("@emotion/styled", "mock-fs", "windows-release", "react-markdown", "webpack"))
    repo.write({"composer.json": '{"require": {"laravel/helpers": "1"}}', "shop/settings.py": ""})
    repo.write(workflow("run: curl example.com"))
    assert project.memory.remember(text).verdict == "unanchored"
