"""One small file in each language. `·` is a blank and `¶` a line end that belong to a literal."""

from typing import NamedTuple


class Sample(NamedTuple):
    marked: str
    symbols: str  # Each name, with `()` after a function or method and `{}` after a class.
    line_comment: str
    inline_comment: str = ""

    @property
    def text(self):
        return unmark(self.marked)


def unmark(text):
    return text.replace("·", " ").replace("¶", "\n")


def _braced(text, symbols):
    return Sample(text, symbols, "// note", "/* note */")


CODE = {
    "order.rs": _braced(
        r"""const LIMIT: u32 = 30;
const UNUSED: u32 = 50;
#[derive(Debug)]
pub struct Order<T> {
    #[serde(rename = "sum")]
    pub total: (T,),
}
enum State {
    Open = 4,
    Paid,
}
macro_rules! twice { ($($x:expr),*) => { $($x * 2)+* }; }
impl<T> Order<T> {
    #[inline]
    pub fn pay(&mut self, n: u32) -> bool {
        log!("paid·{}\n·x", r#"a·b"#, [n; 2], 'c');
        match n { 1 | 2 => Self::fee(n) > LIMIT, _ => false }
    }
    fn fee(n: u32) -> u32 { n * 70 }
}
mod inner {
    fn other() -> u8 { 90 }
}
""",
        "LIMIT UNUSED Order{} Order.total State{} State.Open State.Paid twice() Order.pay() Order.fee() inner.other()",
    ),
    "Order.java": _braced(
        r'''@Entity(name = "a·b")
public class Order<T> extends Base {
    static final int LIMIT = 30;
    static final int UNUSED = 50;
    Order() { super(1); }
    @Override
    boolean pay(int n) {
        for (int i = 0; i < n; i++) log("paid·\n·x", 'c', """¶··a·b¶···c""");
        return this.fee(n) > LIMIT;
    }
    boolean pay() { return pay(1); }
    int fee(int n) { return n * 70; }
    int other() { return 90; }
    enum State {
        OPEN(4),
        PAID
    }
    record Line(int count) {}
}
''',
        "Order{} Order.LIMIT Order.UNUSED Order.Order() Order.pay() Order.fee() Order.other() Order.State{} "
        "Order.State.OPEN Order.State.PAID Order.Line{} Order.Line.count",
    ),
    "Order.kt": Sample(
        r'''const val UNUSED = 50
data class Order(val total: Int = 1) : Base() {
    companion object {
        const val LIMIT = 30
    }
    @Throws(Late::class)
    fun pay(n: Int?): Boolean {
        log("paid·$n·${n!! + 1}\n·x", 'c', """a·b¶·c""")
        return fee(n ?: 0) > LIMIT
    }
    fun fee(n: Int) = n * 70
}
enum class State {
    OPEN,
    PAID
}
fun String.other() = 90
''',
        "UNUSED Order{} Order.total Order.LIMIT Order.pay() Order.fee() State{} State.OPEN State.PAID other()",
        "// note",
    ),
    "Order.scala": Sample(
        r"""val UNUSED = 50
case class Order(total: Int = 1) extends Base {
  val LIMIT = 30
  @inline
  def pay(n: Int): Boolean = {
    log(s"paid·$n·${n + 1}\n·x", 'c', "a·b")
    fee(n) > LIMIT
  }
  def fee(n: Int) = n * 70
}
enum State {
  case Open, Paid
}

def other(text: String) = 90
""",
        "UNUSED Order{} Order.total Order.LIMIT Order.pay() Order.fee() State{} State.Open State.Paid other()",
        "// note",
    ),
    "Order.cs": _braced(
        r'''namespace Shop;
[Table("a·b")]
public class Order : Base {
    const int LIMIT = 30;
    const int UNUSED = 50;
    public int Total { get; set; } = 1;
    [Obsolete]
    public bool pay(int n) {
        Log($"paid·{n + 1:N·2}\n·x", @"a·b", """c·d""", 'c');
        return fee(n) > LIMIT;
    }
    int fee(int n) => n * 70;
    int other() => 90;
    public static Order operator +(Order a, Order b) => a;
}
enum State {
    Open = 4,
    Paid
}
record Line(int Count);
''',
        "Order{} Order.LIMIT Order.UNUSED Order.Total Order.pay() Order.fee() Order.other() Order.operator+() "
        "State{} State.Open State.Paid Line{} Line.Count",
    ),
    "order.rb": Sample(
        r"""class Order < Base
  LIMIT = 30
  UNUSED = 50
  QUERY = <<~SQL¶··select·a¶···from·#{TABLE}¶SQL¶
  attr_reader :total
  def pay(n, late: false)
    log("paid·#{n + 1}\n·x", 'a·b', /c·d/i, %w[e f], key: :value)
    lines.each { |line| line&.close }
    fee(n) > LIMIT
  end
  private def fee(n)
    n * 70
  end
  def self.other
    90
  end
end
""",
        "Order{} Order.LIMIT Order.UNUSED Order.QUERY Order.total() Order.pay() Order.fee() Order.other()",
        "# note",
    ),
    "Order.php": _braced(
        r"""<?php
const UNUSED = 50;
#[Entity]
final class Order extends Base {
    const LIMIT = 30;
    private ?int $total = 1;
    public function pay(int $n): bool {
        log("paid·$n·{$this->id}\n·x", 'a·b', ['k' => 1], <<<TEXT¶·a·$n¶··b¶TEXT);
        return $this->fee($n) > self::LIMIT;
    }
    function fee($n) { return $n * 70; }
}
enum State: int {
    case Open = 4;
}
function other() { return 90; }
""",
        "UNUSED Order{} Order.LIMIT Order.total Order.pay() Order.fee() State{} State.Open other()",
    ),
    "Order.swift": Sample(
        r'''let UNUSED = 50
@MainActor
final class Order: Base {
    static let LIMIT = 30
    var due: Int { total + 1 }
    init(id: Int) { self.id = id }
    func pay(_ n: Int?) async throws -> Bool {
        try? log("paid·\(n! + 1)\n·x", #"a·b"#, """¶·c·d¶""")
        return fee(n ?? 0) > Self.LIMIT
    }
}
extension Order {
    func fee(_ n: Int) -> Int { n * 70 }
}
enum State: Int {
    case open = 4
    case paid
}
func other() -> Int { 90 }
''',
        "UNUSED Order{} Order.LIMIT Order.due() Order.init() Order.pay() Order.fee() State{} State.open "
        "State.paid other()",
        "// note",
    ),
    "order.c": _braced(
        r"""#define LIMIT 30
#define TWICE(x) ((x) << 1 | sizeof "a·b")
static const int UNUSED = 50;
typedef struct {
    unsigned total : 4;
    int (*close)(void);
} Order;
enum State {
    OPEN = 4,
    PAID
};
static int fee(int n);
int *pay(Order *order, int n) {
    for (int i = 0; i < n; i++) log("paid·\n·x", 'c', order->total);
    return fee(n) > LIMIT;
}
static int fee(int n) { return n * 70; }
int other(void) { return 90; }
""",
        "LIMIT TWICE UNUSED Order{} Order.total Order.close State{} OPEN PAID fee() pay() other()",
    ),
    "order.cpp": _braced(
        r"""namespace shop {
constexpr int LIMIT = 30;
const int UNUSED = 50;
template <class T>
class Order : public Base<T> {
    int total = 1;
    ~Order();
    bool operator==(const Order &) const;
    int fee(int n) { return n * 70; }
};
enum class State {
    Open = 4,
    Paid
};
template <class T>
[[nodiscard]] bool Order<T>::pay(int n) {
    log("paid·\n·x", R"(a·b¶·c)", [&](auto x) { return x; });
    return this->fee(n) > shop::LIMIT;
}
int other() { return 90; }
}
""",
        "LIMIT UNUSED Order{} Order.total Order.~Order() Order.operator==() Order.fee() State{} State.Open State.Paid "
        "Order.pay() other()",
    ),
    "order.sh": Sample(
        r"""readonly LIMIT=30
UNUSED=50
pay() {
    echo "paid·$1·${2:-a·b}·$(date -u)" 'c·d' e\·f >&2
    cat <<TEXT¶·a·$1¶··b¶TEXT¶
    [[ $(fee 1) -gt $LIMIT ]] && return 0
}
function fee { echo $(($1 * 70)); }
other() { echo 90; }
""",
        "LIMIT UNUSED pay() fee() other()",
        "# note",
    ),
}

DATA = {
    "a.json": _braced(
        '{\n"name": "a·b\\n",\n"tools": {\n"list": [1, -2.5, true, {"x": null}]\n}\n}\n',
        "name tools tools.list",
    ),
    "a.toml": Sample(
        '''[project]
name = 'a·b'
urls.home = "c\\td"
"two·words" = { on = true }
[[bin]]
text = """¶·e·f¶"""
[[bin]]
sizes = [1, 2.5]
''',
        "project project.name project.urls project.urls.home project.two·words project.two·words.on "
        "bin bin.text bin.sizes",
        "# note",
    ),
    "a.yaml": Sample(
        """base: &base
··name: "a·b\\n"
··list: [1, c·d, {x: 'e·f'}]
job:
··<<: *base
··run: |¶····make·all¶·····check¶··steps:
····- uses: !local g
---
kind: two
""",
        "base base.name base.list job job.<< job.run job.steps kind",
        "# note",
    ),
    "a.md": Sample(
        """#·Shop
Some *text*, `a·b` and a [link](https://example.invalid/x).¶¶Install¶---¶¶-·one¶-·two¶¶```sh¶make·all¶```
##·Use
>·Quoted words.
""",
        "Shop Install Use",
        "",
    ),
}

SAMPLES = CODE | DATA
