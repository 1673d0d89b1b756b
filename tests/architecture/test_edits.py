"""The check before an edit, in languages whose imports are resolved by a search."""

import pytest

from moorline.core.workspace import POLICY_FILE

POLICY = """\
mode = "strict"
[[forbidden]]
from = ["core/**"]
to = ["ui/**"]
[[packages]]
allowed = ["org.slf4j"]
"""
FILES = {
    "core/shop/core/Cart.java": "package shop.core;\nclass Cart {}\n",
    "ui/shop/web/Page.java": "package shop.web;\npublic class Page { static int SIZE; }\n",
    "ui/shop/web/Helpers.kt": "package shop.web\nfun render() {}\n",
    "ui/flat/Menu.kt": "package shop.menus\nclass Menu\n",
    "lib/shop/text/Words.java": "package shop.text;\npublic class Words {}\n",
    "lib/Misplaced.kt": "package shop.dates\nfun today() {}\n",
    "ui/include/ui/page.h": "",
    "ui/page.gemspec": "",
    "ui/lib/page.rb": "",
    "ui/Views/Page.php": "<?php\nnamespace Shop\\Views;\nclass Page {}\n",
    "lib/Text.cs": "namespace Shop.Words;\n",
}


@pytest.fixture
def architecture(empty_repo):
    empty_repo.write({**FILES, POLICY_FILE: POLICY})
    empty_repo.commit()
    return empty_repo.open().architecture


def test_the_hook_gives_the_checks_answer(architecture):
    edits = {
        ("A.java", "import shop.web.Page;"): "[forbidden]",
        ("A.java", "import static shop.web.Page.SIZE;"): "[forbidden]",
        ("A.java", "import shop.web.*;"): "[forbidden]",
        ("A.kt", "import shop.web.render"): "[forbidden]",
        ("A.kt", "import shop.menus.Menu"): "[forbidden]",
        ("A.java", "class A { shop.web.Page page; }"): "[forbidden]",
        ("A.scala", "import shop.web.{Page => View}"): "[forbidden]",
        ("A.scala", "package shop\npackage core\nimport web.Page"): "[forbidden]",
        ("a.c", '#include "ui/page.h"'): "[forbidden]",
        ("a.rb", 'require "page"'): "[forbidden]",
        ("a.php", "<?php\nuse Shop\\Views\\Page;"): "[forbidden]",
        ("A.java", "import com.google.gson.Gson;"): "[packages]",
        ("A.cs", "using Newtonsoft.Json;"): "[packages]",
        ("A.java", "import org.slf4j.Logger;"): None,
        ("A.kt", "import shop.dates.today"): None,
        ("A.cs", "using Shop.Words;"): None,
    }
    for (name, line), rule in edits.items():
        denial = architecture.denial(f"core/{name}", f"{line}\n")
        assert rule in (denial or "") if rule else denial is None, line


def test_a_file_is_found_even_where_its_path_does_not_name_it(empty_repo, architecture):
    empty_repo.write({"ui/Odd.kt": "package shop.screens\nfun draw() {}\n"})
    assert "ui/Odd.kt" in architecture.denial("core/A.kt", "import shop.screens.draw\n")
    assert architecture.denial("core/A.java", "import shop.text.Words;\n") is None


def test_a_package_made_a_moment_ago_is_found(empty_repo, architecture):
    empty_repo.write({POLICY_FILE: POLICY.partition("[[packages]]")[0]})
    assert architecture.denial("core/A.java", "import shop.admin.Panel;\n") is None
    empty_repo.write({"ui/shop/admin/Panel.java": "package shop.admin;\nclass Panel {}\n"})
    assert "Panel.java" in architecture.denial("core/A.java", "import shop.admin.Panel;\n")
