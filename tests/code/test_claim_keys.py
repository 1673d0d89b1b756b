"""A routine bump or a new step in a data file leaves a memory about something else fresh."""

import pytest

FILES = {
    "package.json": '{"dependencies": {"zod": "^3.1.0", "ky": "1.0.0"}}',
    "Cargo.toml": '[dependencies]\nserde = { version = "1.4", features = ["derive"] }\nclap = "4.2"\n',
    "pyproject.toml": '[project]\ndependencies = ["click>=8"]\n',
    "ci.yml": "jobs:\n  check:\n    steps:\n      - uses: actions/checkout@v3\n      - run: pytest -q\n",
    "go.mod": "module example.com/shop\n\ngo 1.22.0\n\nrequire (\n\tgithub.com/spf13/cobra v1.8.0\n"
    "\tgopkg.in/yaml.v3 v3.0.1 // indirect\n)\n",
    "requirements/dev.txt": "# Tools\nDjango==5.1  # LTS next\ncelery[redis]>=5.3\n",
    "setup.cfg": "[flake8]\nmax-line-length = 100\nignore =\n    E203\n    W503\n[tool]\nlevel = 2\n",
    "app.properties": "server.port=8080\nspring.cache.type=redis\n",
    ".env.example": "# Copy this.\nMAIL_HOST=localhost\nexport QUEUE_NAME=orders\n",
}


@pytest.mark.parametrize(
    ("path", "text", "harmless", "harmful"),
    [
        ("package.json", "We validate with zod.", ("3.1.0", "4.0.0"), ('"zod"', '"yup"')),
        ("package.json", "We keep zod pinned.", ("1.0.0", "2.0.0"), ("3.1.0", "4.0.0")),
        ("package.json", "We use zod 3.", ("1.0.0", "2.0.0"), ("3.1.0", "4.0.0")),
        (
            "package.json",
            "Keep the dependencies few.",
            ('{"dep', '{"a": 1, "dep'),
            ('"ky"', '"b": "1", "ky"'),
        ),
        ("Cargo.toml", "We parse arguments with clap.", ("4.2", "4.3"), ("clap", "argh")),
        ("Cargo.toml", "serde needs its derive feature.", ("4.2", "4.3"), ('"derive"', '"std"')),
        ("pyproject.toml", "The CLI is built on click.", ('>=8"', '>=9", "rich"'), ("click", "typer")),
        ("ci.yml", "CI runs pytest.", ("@v3\n", "@v4\n      - run: make docs\n"), ("pytest -q", "tox")),
        ("go.mod", "The CLI is built on cobra.", ("1.8.0", "1.9.0"), ("spf13/cobra", "urfave/cli")),
        ("go.mod", "The shop needs Go 1.22.", ("3.0.1", "3.0.2"), ("1.22.0", "1.23.0")),
        ("requirements/dev.txt", "We are on Django 5.1.", ("5.3", "5.4"), ("5.1", "5.2")),
        ("requirements/dev.txt", "Jobs run on celery.", ("5.3", "5.4"), ("celery[redis]", "rq")),
        ("setup.cfg", "The max line length is 100.", ("W503", "W504"), ("100", "88")),
        ("app.properties", "The server port is 8080.", ("redis", "none"), ("8080", "8080\nserver.port=80")),
        (".env.example", "`QUEUE_NAME` is orders.", ("localhost", "mail"), ("orders", "jobs")),
    ],
)
def test_only_what_the_text_is_about_counts(code, path, text, harmless, harmful):
    assert code.claim_after(FILES, {path: harmless}, path, text).state == "same"
    assert code.claim_after(FILES, {path: harmful}, path, text).state == "changed"


def test_a_file_that_can_no_longer_be_read_counts_whole(code):
    found = code.claim_after(FILES, {"setup.cfg": ("[flake8]\n", "")}, "setup.cfg", "The tool level is 2.")
    assert found.state == "changed"
