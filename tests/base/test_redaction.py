import random
import string

import pytest

from benchmarks import redaction_cases as cases
from moorline.base.errors import Refused
from moorline.base.redaction import Redactor, describe, find_secrets, redact, redact_all

# Assembled here, so that no scanner takes this file for a leak.
TAIL = "Zq7" * 12


@pytest.mark.parametrize(
    "text",
    [
        f"postgres://u:{TAIL}@db/x",
        f"redis://:p@ss{TAIL}@db",
        f"key gh{'p'}_{TAIL}.",
        f"sk-ant-api03-{TAIL}",
        f"Authorization: Bearer {TAIL}",
        f"export AWS_SECRET_ACCESS_KEY={TAIL}",
        f'{{"api_key": "{TAIL}"}}',
        f"mysql --password {TAIL}",
        f"curl -u me:{TAIL} localhost",
        f"The password is {TAIL}",
        f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{TAIL}\n-----END RSA PRIVATE KEY-----",
        f"a <PRIVATE>b <private>c</private> {TAIL}</private> d",
        f"a <private>{TAIL}",
        f"key<private>{TAIL}",
        f"<private >a {TAIL}</private >",
        f'< private reason="mine">a {TAIL}< /private>',
        "The password we use for the staging database is Tulip-Zq7",
        "We changed the root password from TulipZq7x to something else",
        "Пароль от базы TulipZq7x",
        "パスワードはTulipZq7です",
        "Portainer: admin / TulipZq7",
        f"The bot is 110201543:AA{TAIL[:33]}",
        f"`<private>{TAIL}`",
        f"`<private>`{TAIL}</private>",
        f"DB_PASS={TAIL}",
        f"mysqldump -u root -p{TAIL} shop",
        f"sshpass -p {TAIL} ssh db",
        f"Server=db;Uid=me;Pwd={TAIL};",
        f"AccountKey={TAIL}==",
        f"secret_key_base: {TAIL}",
        "POSTGRES_PASSWORD=Zq7_secret",
        f"gh{'p'}_Zq7\u200b{TAIL}",
    ],
)
def test_secrets_go_and_redacting_again_changes_nothing(text):
    assert "Zq7" not in (clean := redact(text))
    assert redact(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        "Fixed in 4be1c0a9f2c41d07ab35e684be1c0a9f2c41d07a.",
        "The token: expires hourly. token = get_token(user)",
        "password=${DB_PASSWORD} and postgres://user:password@localhost/x",
        "See http://localhost:8080/a@b and git@example.invalid:a/b.git",
        "max_tokens=4096, api_key=settings.api_key, auth.py::token::new",
        "If no password is provided, or the password is invalid; then it fails.",
        "secret = settings.SECRET_KEY and apiKey: process.env.API_KEY",
        "decode(token: string): AccessToken takes secret: CryptoKey and password=auth_password",
        "fetch needs credentials: 'include', and REQUIRE_PASSWORD=false",
        "Mount secret: /run/secrets/db. The first_pass: 120000 rows.",
        "Run mysql -u root -p shop, after docker run mysql -p3306:3306 and mkdir -p data.",
        "Paste <private key> here.",
        "Remove the password of the system's root user:",
        "Use sk-learn-for-the-ranking-model-v2 here.",
        "Wrap it in `<private>` tags. It returns List<Private> and nothing else.",
        "$password = decrypt($value); and 'password' => 'required|min:8|confirmed',",
        "| `/reset-password` | `POST` | and <input type=password name=password>",
        "See [password shucking](https://example.com/watch?v=OQD3qDYMyYQ).",
        "👩\u200d💻 and می\u200cخواهم keep their joiners",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_hidden_characters_are_removed():
    assert redact("a\u202eb\U000e0041c\0") == "abc"
    assert redact("a\x1b[8mb\x1b]0;title\x07c\x08") == "abc"


def test_a_key_can_mark_its_value():
    assert redact_all({"db": [{"password": "hunter22"}]}) == {"db": [{"password": "[redacted]"}]}


def test_only_known_formats_are_certain():
    assert [secret.certain for secret in find_secrets(f"password: {TAIL}\nglpat-{TAIL}")] == [True, False]


def is_plain(password):
    return password.isalpha() or password.isdigit()


def test_the_benchmarks_secrets_are_masked_and_its_prose_is_kept():
    missed = {
        text for text, secret in cases.TUNED if cases.leaks(secret, redact(text), text.replace(secret, ""))
    }
    # The label comes after the value, or is only the word "key", or a plain word does not end its clause.
    known_misses = ("The PDF opens with", "Paste ", "The key for the maps", "Ops rotated the LDAP")
    known_misses += ("sonar-scanner", "Mapbox wants", *(f"Use {key} to call" for key in cases.TUNED_KEYS))
    # In these only its shape marks a password, so one that is a word or a number is missed.
    by_shape = ("Portainer", "CI uses", "The Jenkins", "SMTP_PASSWORD_EU", "Zugang", "Usuario demo")
    by_shape += ("Le mot de passe du compte", "Пароль администратора")
    missed -= {text for text, secret in cases.TUNED if text.startswith(by_shape) and is_plain(secret)}
    assert [text for text in missed if not text.startswith(known_misses)] == []
    known_alarms = ["The password is huge in the fuzz tests.", "Passwort: Pflichtfeld"]
    assert [text for text in cases.TUNED_PROSE if redact(text) != text] == known_alarms
    assert [text for text, _ in cases.TUNED if redact(redact(text)) != redact(text)] == []


@pytest.mark.parametrize("template", ["password: {}", "The password is {} for now", "DB_PASSWORD={}"])
def test_few_generated_passwords_pass_for_code_or_a_placeholder(template):
    chance = random.Random(1)
    alphabet = string.ascii_letters + string.digits + string.punctuation
    passwords = ["".join(chance.choices(alphabet, k=16)) for _ in range(300)]
    missed = [each for each in passwords if cases.leaks(each, redact(template.format(each)), template)]
    assert len(missed) < 0.05 * len(passwords)


def test_only_the_value_is_masked():
    assert redact("密码是Tulip77，请勿外传") == "密码是[redacted]，请勿外传"
    assert redact("Run `x --password=t7#Kq(9zL!x`, then go.") == "Run `x --password=[redacted]`, then go."
    assert redact("The password is swordfish. Ask Ops.") == "The password is [redacted]. Ask Ops."
    assert redact("Pwd=a1b2c3;Encrypt=true") == "Pwd=[redacted];Encrypt=true"
    assert redact("passphrase: correct horse battery staple\nNext") == "passphrase: [redacted]\nNext"
    assert redact(f"token: {TAIL * 30} ends") == "token: [redacted] ends"


def test_a_redactor_says_what_it_took_out_and_where_in_the_given_text():
    redactor = Redactor()
    text = "a\u200b <private>b\nc</private> d\n  password: hunter22"
    assert redactor.clean(text, "note") == "a  d\n  password: [redacted]"
    assert describe(redactor.redactions) == [
        "Removed: invisible character at line 1, column 2 of note.",
        "Removed: private section at line 1, column 4 of note.",
        "Masked: password at line 3, column 13 of note.",
    ]


def test_reported_places_hold_in_any_mixture():
    chance = random.Random(3)
    pieces = {
        "private section": "<private>x\ny</private>",
        "invisible character": "\u202e",
        "GitLab token": f"glpat-{TAIL}",
    }
    for _ in range(200):
        chosen = chance.choices([*pieces.values(), "word", "\n", "é"], k=8)
        redactor, lines = Redactor(), " ".join(chosen).split("\n")
        redactor.clean("\n".join(lines))
        assert len(redactor.redactions) == sum(piece in pieces.values() for piece in chosen)
        for each in redactor.redactions:
            assert lines[each.line - 1][each.column - 1] == pieces[each.kind][0]


@pytest.mark.parametrize(
    "text", ["one\nA <private> base", "one\n<private>a <private>b</private> c", "one\n<privat>a</private>"]
)
def test_a_tag_without_its_partner_is_refused(text):
    with pytest.raises(Refused, match="line 2 of title"):
        Redactor().clean(text, "title")


def test_a_log_shows_where_an_unclosed_section_was_left_out():
    assert redact("a <private>b") == "a [redacted]"


def test_tags_in_backticks_are_text_even_beside_a_real_section():
    text = "Put it between `<private>` and `</private>`."
    assert Redactor().clean(f"{text}<private>x</private>") == text
