"""Imports, on a small project laid out as each language's own tools would."""

import pytest

RUST = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\n[workspace.dependencies]\n'
    'shop-core = { path = "crates/core" }\n',
    "crates/core/Cargo.toml": '[package]\nname = "shop-core"\n',
    "crates/core/src/lib.rs": "pub mod money;\n",
    "crates/core/src/money.rs": "pub struct Money;\n",
    "crates/app/Cargo.toml": '[package]\nname = "shop-app"\n[dependencies]\nshop-core.workspace = true\n'
    'json = { package = "serde_json", version = "1" }\n[target."cfg(unix)".dependencies]\nlibc = "0.2"\n',
    "crates/app/src/lib.rs": 'pub mod billing;\nmod web;\n#[path = "os/unix.rs"]\nmod sys;\nmod gone;\n'
    "mod inline { mod deep; }\ncfg_if! { mod extra; }\n",
    "crates/app/src/billing.rs": "mod tax;\n",
    "crates/app/src/billing/tax.rs": """use std::{fmt, io};
use crate::{sys, web::{routes::Route, Server}};
use super::Invoice;
use shop_core::money::Money;
use json::Value;
use missing::Thing;
enum Rate { Low }
use Rate::*;
// crate::extra::commented()
fn f() { crate::inline::deep::g("crate::extra::quoted"); libc::exit(io::stdin()); }
mod tests { use super::*; use super::super::Bill; }
""",
    "crates/app/src/web/mod.rs": "pub mod routes;\n",
    "crates/app/src/web/routes.rs": "",
    "crates/app/src/os/unix.rs": "",
    "crates/app/src/inline/deep.rs": "",
    "crates/app/src/extra.rs": "",
    "crates/app/tests/pay.rs": "mod common;\nuse shop_app::billing::Invoice;\n",
    "crates/app/tests/common/mod.rs": "",
}
APP = "crates/app/src"


def test_rust_modules(code):
    assert code.imports(RUST, f"{APP}/lib.rs") == {
        "mod billing": [f"{APP}/billing.rs"],
        "mod web": [f"{APP}/web/mod.rs"],
        "mod sys": [f"{APP}/os/unix.rs"],
        "mod gone": "unresolved",
        "mod deep": [f"{APP}/inline/deep.rs"],
        "mod extra": [f"{APP}/extra.rs"],
    }
    assert code.imports(RUST, "crates/app/tests/pay.rs") == {
        "mod common": ["crates/app/tests/common/mod.rs"],
        "shop_app::billing::Invoice": [f"{APP}/billing.rs"],
    }


def test_rust_paths(code):
    assert code.imports(RUST, f"{APP}/billing/tax.rs") == {
        "std": "standard std",
        "crate::sys": [f"{APP}/os/unix.rs"],
        "crate::web::routes::Route": [f"{APP}/web/routes.rs"],
        "crate::web::Server": [f"{APP}/web/mod.rs"],
        "super::Invoice": [f"{APP}/billing.rs"],
        "shop_core::money::Money": ["crates/core/src/money.rs"],
        "json::Value": "external serde_json",
        "missing::Thing": "unresolved",
        "crate::inline::deep::g": [f"{APP}/inline/deep.rs"],
        "libc::exit": "external libc",
        "super::super::Bill": [f"{APP}/billing.rs"],
    }
    lines = {found.spec: found.line for found in code.view().imports(f"{APP}/billing/tax.rs")}
    assert (lines["json::Value"], lines["libc::exit"]) == (5, 10)


def test_a_rust_use_may_start_at_a_globbed_module_or_at_a_library_named_unlike_its_package(code):
    files = {
        "Cargo.toml": '[package]\nname = "app"\n[dependencies]\nrust-ini = "1"\nmd-5 = "1"\n',
        "src/lib.rs": "mod effects;\nmod tests;\n",
        "src/effects.rs": "pub struct Effect;\n",
        "src/tests.rs": "use effects::Effect;\nuse ini::Ini;\nuse md5::Md5;\nuse super::*;\n",
    }
    assert code.imports(files, "src/tests.rs") == {
        "effects::Effect": ["src/effects.rs"],
        "ini::Ini": "external rust-ini",
        "md5::Md5": "external md-5",
        "super::*": ["src/lib.rs"],
    }


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.rs", "fn pays(\n    #[future(awt)]\n    #[from(empty)]\n    db: Db,\n) {}\n"),
        ("a.sh", 'run "$((2#0$bits))"\n'),
    ],
)
def test_valid_code_that_the_grammar_rejects_hides_no_import(code, path, text):
    assert code.write({path: text}).graph().unparsable == []


def test_a_rust_path_goes_on_from_a_module_that_a_use_named(code):
    path = f"{APP}/billing/tax.rs"
    text = "use crate::{sys, web};\nuse std::fmt;\nfn f() { web::routes::home(web::port(), fmt::Error); }\n"
    assert code.imports({**RUST, path: text}, path) == {
        "crate": [f"{APP}/os/unix.rs", f"{APP}/web/mod.rs"],
        "std::fmt": "standard std",
        "web::routes::home": [f"{APP}/web/routes.rs"],
    }


CORE = "core/src/main/java/com/shop/core"
JVM = {
    f"{CORE}/Money.java": "/*\npackage old;\n*/\npackage com.shop.core;\npublic class Money { class Unit {} }",
    f"{CORE}/Tax.java": "package com.shop.core;\npublic class Tax {}",
    "core/src/test/java/com/shop/core/TaxTest.java": "package com.shop.core;\nclass TaxTest {}",
    "text/src/main/kotlin/Formats.kt": "package com.shop.text\n\nclass Label\n\nfun Int.pretty() = 1\n",
    "web/src/main/java/com/shop/web/Page.java": """package com.shop.web;
import java.util.List;
import javax.inject.Inject;
import com.google.common.collect.ImmutableList;
import com.shop.core.Money.Unit;
import static com.shop.core.Tax.*;
import com.shop.core.*;
import com.shop.core.Generated;
import com.shop.text.FormatsKt;
class Page {}
""",
    "web/src/main/kotlin/Main.kt": """package com.shop.web
import kotlin.math.max
import kotlinx.coroutines.launch
import com.shop.core.Money as Cash
import com.shop.text.Label
import com.shop.text.pretty
""",
}


def test_java(code):
    assert code.imports(JVM, "web/src/main/java/com/shop/web/Page.java") == {
        "java.util.List": "standard java.util",
        "javax.inject.Inject": "external javax.inject",
        "com.google.common.collect.ImmutableList": "external com.google.common.collect",
        "com.shop.core.Money.Unit": [f"{CORE}/Money.java"],
        "com.shop.core.Tax.*": [f"{CORE}/Tax.java"],
        "com.shop.core.*": [f"{CORE}/Money.java", f"{CORE}/Tax.java"],
        "com.shop.core.Generated": "unresolved",
        "com.shop.text.FormatsKt": ["text/src/main/kotlin/Formats.kt"],
    }


@pytest.mark.parametrize(
    ("imported", "body", "targets"),
    [
        ("", "Rate rate;", [f"{CORE}/Root.java"]),
        ("", "Rate rate; Kind kind;", [f"{CORE}/Middle.java", f"{CORE}/Root.java"]),
        ("", "/* Rate */ int rate;", None),
        ("", "Rate rate; class Rate {}", None),
        ("import org.money.Rate;", "Rate rate;", None),
    ],
)
def test_a_java_class_depends_on_the_nested_types_that_it_inherits_and_names(code, imported, body, targets):
    files = {
        f"{CORE}/Root.java": "package com.shop.core;\npublic interface Root { enum Rate {} enum Kind {} }",
        f"{CORE}/Middle.java": "package com.shop.core;\npublic class Middle implements Root { enum Kind {} }",
        "src/main/java/web/Base.java": "package web;\nclass Base extends com.shop.core.Middle {}",
        "src/main/java/web/A.java": f"package web;\n{imported}\nclass A extends Base {{ {body} }}",
        "pom.xml": "",
    }
    assert code.imports(files, "src/main/java/web/A.java").get("Base") == targets


def test_a_java_wildcard_leads_to_the_classes_that_the_file_names(code):
    text = 'import com.shop.core.*;\n/** Money */\nclass A { Tax tax = f("Money"); }\n'
    assert code.imports({**JVM, "A.java": text}, "A.java") == {"com.shop.core.*": [f"{CORE}/Tax.java"]}


@pytest.mark.parametrize(
    ("path", "start"), [("A.java", "class A { void f() {"), ("A.kt", "class A {\nfun f() {")]
)
def test_a_full_class_name_in_the_code_is_an_edge(code, path, start):
    text = f"""package com.shop.web;
{start}
com.shop.core.Tax.rate(org.slf4j.Logger.ROOT, order.state.OPEN, "com.shop.core.Money"); // com.shop.core.Money
}}
}}
"""
    assert code.imports({**JVM, path: text}, path) == {
        "com.shop.core.Tax": [f"{CORE}/Tax.java"],
        "org.slf4j.Logger": "external org.slf4j",
    }


def test_scala(code):
    files = {
        **JVM,
        "Db.scala": "package com.shop\npackage db\n\nobject Pool { val size = 1 }\ntrait Row\n",
        "package.scala": "package com.shop\n\npackage object syntax { def ok = 1 }\n",
        "Main.scala": """package com.shop
package web
import scala.collection.mutable, cats.effect.IO
import mutable.Buffer, concurrent.Future
import com.shop.syntax.ok
import com.shop.core.{Money => Cash, Tax => _}
import _root_.com.shop.text.*
import db.Pool.size
import syntax._
import com.shop.db
import com.shop.core.Generated
object Main { def run(context: Context) = { import context._; import Inner._; 1 } }
""",
    }
    assert code.imports(files, "Main.scala") == {
        "scala.collection.mutable": "standard scala.collection",
        "scala.collection.mutable.Buffer": "standard scala.collection.mutable",
        "concurrent.Future": "standard scala.concurrent",
        "com.shop.syntax.ok": ["package.scala"],
        "cats.effect.IO": "external cats.effect",
        "com.shop.core.Money": [f"{CORE}/Money.java"],
        "com.shop.text.*": ["text/src/main/kotlin/Formats.kt"],
        "db.Pool.size": ["Db.scala"],
        "syntax.*": ["package.scala"],
        "com.shop.db": ["Db.scala"],
        "com.shop.core.Generated": "unresolved",
    }


def test_kotlin(code):
    assert code.imports(JVM, "web/src/main/kotlin/Main.kt") == {
        "kotlin.math.max": "standard kotlin.math",
        "kotlinx.coroutines.launch": "external kotlinx.coroutines",
        "com.shop.core.Money": [f"{CORE}/Money.java"],
        "com.shop.text.Label": ["text/src/main/kotlin/Formats.kt"],
        "com.shop.text.pretty": ["text/src/main/kotlin/Formats.kt"],
    }


def test_ruby(code):
    files = {
        "lib/shop.rb": "",
        "lib/shop/money.rb": "",
        "lib/shop/tax.rb": "",
        "gems/pay/pay.gemspec": "",
        "gems/pay/lib/pay.rb": "",
        "spec/spec_helper.rb": "",
        "spec/support/fakes.rb": "",
        "spec/shop/money_spec.rb": """require "spec_helper"
require 'shop'
require "net/http"
require "active_support/core_ext"
require "pay"
require_relative "../../lib/shop/money"
require_relative "gone"
require File.expand_path("../../support/fakes", __FILE__)
autoload :Tax, "shop/tax"
YAML.load "data"
# require "commented"
""",
    }
    assert code.imports(files, "spec/shop/money_spec.rb") == {
        "spec_helper": ["spec/spec_helper.rb"],
        "shop": ["lib/shop.rb"],
        "net/http": "standard net/http",
        "active_support/core_ext": "external active_support",
        "pay": ["gems/pay/lib/pay.rb"],
        "../../lib/shop/money": ["lib/shop/money.rb"],
        "gone": "unresolved",
        "../support/fakes": ["spec/support/fakes.rb"],
        "shop/tax": ["lib/shop/tax.rb"],
    }


def test_php(code):
    files = {
        "composer.json": r'{"autoload": {"psr-4": {"Shop\\": "src/"}, "files": ["src/helpers.php"]}}',
        "src/Billing/Money.php": r"<?php namespace Shop\Billing; class Money {}",
        "src/Billing/Tax.php": r"<?php namespace Shop\Billing; class Tax {}",
        "src/Log.php": r"<?php namespace Shop; class Log {}",
        "src/helpers.php": "<?php\nnamespace Shop;\nfunction cents() {}",
        "config.php": "<?php return [];",
        "src/Web/Page.php": r"""<?php
namespace Shop\Web;
use Shop\Billing\{Money, Tax as Vat};
use Shop\Billing\Gone;
use function Shop\cents;
use Psr\Log\LoggerInterface;
use DateTime;
require_once __DIR__ . '/../../config.php';
require 'vendor/autoload.php';
class Page { use Renders; function f() { return new \Shop\Log(); } }
""",
    }
    assert code.imports(files, "src/Web/Page.php") == {
        r"Shop\Billing\Money": ["src/Billing/Money.php"],
        r"Shop\Billing\Tax": ["src/Billing/Tax.php"],
        r"Shop\Billing\Gone": "unresolved",
        r"Shop\cents": ["src/helpers.php"],
        r"Psr\Log\LoggerInterface": r"external Psr\Log",
        "DateTime": "standard DateTime",
        "./../../config.php": ["config.php"],
        "vendor/autoload.php": "external composer",
        r"Shop\Log": ["src/Log.php"],
    }


def test_broken_manifests_are_named(code):
    files = {"composer.json": "[1]", "a.php": "<?php use A\\B;", "Cargo.toml": "[", "src/lib.rs": "use a::b;"}
    assert code.write(files).graph().unparsable == ["Cargo.toml", "composer.json"]


def test_c_and_cpp(code):
    includes = """#include <stdio.h>
#include <sys/types.h>
#include <vector>
#include <openssl/ssl.h>
#include "gtest/gtest.h"
#include <shop/money.h>
#include "tax.h"
#include "../util/log.h"
#ifdef FAST
#  include "zip.h"
#endif
#include "config.h"
/*
#include "commented.h"
*/
"""
    headers = [
        "include/shop/money.h",
        "src/billing/tax.h",
        "src/util/log.h",
        "src/util/tax.h",
        "deps/zip/zip.h",
    ]
    for path in ("src/billing/pay.c", "src/billing/pay.cpp"):
        assert code.imports({path: includes, **dict.fromkeys(headers, "")}, path) == {
            "stdio.h": "standard stdio.h",
            "sys/types.h": "standard sys/types.h",
            "vector": "standard vector",
            "openssl/ssl.h": "external openssl",
            "gtest/gtest.h": "external gtest",
            "shop/money.h": ["include/shop/money.h"],
            "tax.h": ["src/billing/tax.h"],
            "../util/log.h": ["src/util/log.h"],
            "zip.h": ["deps/zip/zip.h"],
            "config.h": "unresolved",
        }
        assert code.view().imports(path)[-1].line == 12


def test_csharp_names_packages_only(code):
    files = {
        "Billing/Money.cs": "namespace Shop.Billing;\nclass Money {}",
        "Web/Page.cs": """global using System.Linq;
using static Shop.Billing.Money;
using Shop.Billing;
using Json = Newtonsoft.Json;
class Page { void F() { using var file = Open(); } }
""",
    }
    assert code.imports(files, "Web/Page.cs") == {
        "System.Linq": "standard System.Linq",
        "Shop.Billing.Money": "internal",
        "Shop.Billing": "internal",
        "Newtonsoft.Json": "external Newtonsoft.Json",
    }
    assert code.view().graph().namespace_only == sorted(files)


def test_swift_names_packages_only(code):
    files = {
        "Package.swift": 'let package = Package(targets: [.target(name: "shop-core")])\n',
        "Sources/App/main.swift": "import Foundation\n@testable import shop_core\nimport struct Vapor.Request\n",
    }
    assert code.imports(files, "Sources/App/main.swift") == {
        "Foundation": "standard Foundation",
        "shop_core": "internal",
        "Vapor.Request": "external Vapor",
    }
    assert code.view().graph().namespace_only == sorted(files)
