"""The words around a password in languages other than English. The entries are parts of regular expressions."""

# These count at the end of a compound too, as in "Datenbankpasswort".
PASSWORD = (
    *("passwort", "kennwort", "wachtwoord", "lösenord", "passord", "adgangskode", "salasana"),
    *("lösenordet", "passordet", "adgangskoden"),
    *("mot de passe", "contraseña", "contrasena", "hasło", "jelszó", "şifre", "kata sandi", "mật khẩu"),
    *(
        "пароль",
        "паролем",
        "密码",
        "密碼",
        "口令",
        "パスワード",
        "비밀번호",
        "패스워드",
        "पासवर्ड",
        "סיסמה",
        "كلمة المرور",
    ),
)
# These are also the ends of unrelated words, so they count only by themselves.
SHORT_PASSWORD = ("senha", "mdp", "heslo", "parola")
# Like "token" and "key", these have other meanings.
TOKEN = ("clave", "jeton", "clé api", "токен", "密钥", "秘钥", "令牌", "トークン", "토큰")

# "Is", with the spaces around it.
IS = r"(?: (?:ist|lautet|est|es|é|è|är|to jest) |[ ]?(?:是|为|為|は)[ ]?|[는은] )"

# A participle or an adjective, which says something about a password: "abgelaufen", "obligatoire", "cifrada".
DESCRIPTION = (
    r"(?i)(?:ab|an|aus|ein|fest|zurück|un)?(?:ge|ver|be|er)[^\W\d]{3,}(?:t|en|d)"
    r"|[^\W\d]{2,}(?:lich|ig|bar|los|iert|ée?|oire|aire|if|[ai]d[ao]|[ai]t[ao]|[oó]ri[ao]|[ae]ct[ao]|nal|vel|[ao]ne)"
    r"|leer|falsch|geheim|sicher|vide|requis|faible|vacía|vazia|segura|débil|fraca"
)
