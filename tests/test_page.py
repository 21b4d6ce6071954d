"""The HTML report, as a user sees it in Chromium and in Firefox. The command makes every page."""

import re
import resource
import signal
import sys
from pathlib import Path

import pytest
from browser import chromium
from firefox import firefox
from rtems import IDLE, A, B, C, Stream, at
from running import THRESHOLD, watch
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from test_firmware_kernels import TOTALS, played
from test_open_runs import killed_in_a_run
from test_running_stacks import busy
from tools import BUILD, ROOT, SANITIZE_FLAGS, SHARED, eventually, kymo, needs_shared, report, run, simulate

MS = 10**6
ALARM = [0xBD, 0x1F, 0x2D, 255]
WHOLE = (at(0), at(400_000))


@pytest.fixture(scope="module", params=[chromium, firefox], ids=["chromium", "firefox"])
def shared_browser(request):
    with request.param() as browser:
        yield browser


@pytest.fixture
def page(shared_browser):
    """Every test also shows that the console stayed empty, and that nothing was asked of the network."""
    page = Page(shared_browser)
    yield page
    assert shared_browser.complaints() == []


class Page:
    def __init__(self, browser):
        self.browser, self.find, self.text, self.texts = browser, browser.find, browser.text, browser.texts

    def open(self, source, *options, status=0, **screen):
        kymo("convert", bytes(source) if isinstance(source, Stream) else source, "-o", "page.html", *options, status=status)
        self.browser.open("page.html", **screen)

    def actions(self):
        return ActionChains(self.browser.driver, duration=0)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def click(self, selector):
        self.find(selector).click()

    def rows(self, section):
        return [[cell.strip() for cell in row.split("\t")] for row in self.texts(f"{section} tbody tr")]

    def range(self):
        """The uptimes at the timeline's edges, in nanoseconds."""
        edges = re.fullmatch(r".* shown: (\d+)\.(\d{9}) s to (\d+)\.(\d{9}) s", self.text("#range"))
        return int(edges[1] + edges[2]), int(edges[3] + edges[4])

    def place(self, uptime, y=62, left=72, nudge=0):
        """From the middle of the canvas. The default is amid the first lane's runs; the margins are those of short names."""
        (start, end), size = self.range(), self.find("#plot").size
        x = left + nudge + (size["width"] - left - 8) * (uptime - start) / (end - start)
        return round(x - size["width"] / 2), round(y - size["height"] / 2)

    def pointing(self, uptime, y=62):
        return self.actions().move_to_element_with_offset(self.find("#plot"), *self.place(uptime, y))

    def hover(self, uptime, y=62):
        self.pointing(uptime, y).perform()
        return eventually(lambda: self.texts("#tooltip p"))

    def colour(self, uptime, y=44, *more):
        self.browser.settle()
        # Through a copy, as reading one canvas twice puts advice on the console.
        script = """const [plot, x, y] = arguments, copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(plot, -Math.round(plot.width / 2 + x * devicePixelRatio), -Math.round(plot.height / 2 + y * devicePixelRatio));
            return [...copy.getImageData(0, 0, 1, 1).data]"""
        return self.browser.driver.execute_script(script, self.find("#plot"), *self.place(uptime, y, *more))


def two_stalls(names=("alpha", "beta", "gamma")):
    """In ms: alpha from 10 to 30 and 300 to 360, beta from 100 to 180, and gamma four times for 5 from 200."""
    stream = Stream(threads=dict(zip([IDLE, A, B, C], ["IDLE", *names]))).chunk().anchor(0)
    stream.switch(10_000, IDLE, A).interrupt(20_000, 22_000).switch(30_000, A, IDLE)
    stream.switch(100_000, IDLE, B).switch(180_000, B, IDLE)
    for start in range(200_000, 240_000, 10_000):
        stream.switch(start, IDLE, C).switch(start + 5_000, C, IDLE)
    return stream.switch(300_000, IDLE, A).switch(360_000, A, IDLE).add(400_000, "USER_3", 0x7B)


def near(*ticks):
    """To within two pixels of the whole of two_stalls."""
    return pytest.approx(tuple(map(at, ticks)), abs=0.7 * MS)


def test_it_opens_on_the_worst_stall_with_every_table(page):
    page.open(two_stalls())
    assert page.text("h1") == "beta held up cpu0 for 80.000 ms, the worst of 2 stalls."
    assert page.rows("#stalls") == [["1", "beta", "80.000 ms", "cpu0", "1.100000"], ["2", "alpha", "60.000 ms", "cpu0", "1.300000"]]
    assert [row[:4] for row in page.rows("#tasks")] == [
        ["beta", "80.000 ms", "44.9%", "1"],
        ["alpha", "78.000 ms", "43.8%", "2"],
        ["gamma", "20.000 ms", "11.2%", "4"],
    ]
    assert page.rows("#executors") == [["cpu0", "400.000 ms", "", "44.5%", "0.5%", "0.0%", "55.0%", "-"]]
    assert page.find(".shares .is-running").size["width"] / page.find(".shares").size["width"] == pytest.approx(0.445, abs=0.01)
    assert page.rows("#last-events")[-1] == ["1.400000000", "0 ns", "cpu0", "IDLE", "USER_3", "0x7b"]
    assert page.texts("#cautions, #death, #timeline-notes li, #text") == []
    page.click("#text-report summary")
    assert page.text("#text") == kymo("report", "input").stdout.decode().strip()


def test_a_click_on_a_stall_jumps_to_it(page):
    page.open(two_stalls())
    assert page.range() == WHOLE
    page.click("#stalls tbody tr:nth-child(2) button")
    assert page.range() == (at(270_000), at(390_000))
    assert page.text("#picked") == "Stall 2 of 2: alpha ran for 60.000 ms on cpu0 from 1.300000000 s."
    page.click("#show-all")
    page.pointing(at(140_000), y=30).click().perform()
    assert page.range() == (at(60_000), at(220_000))
    assert page.rows("#stalls")[0][1] == page.text("#stalls [aria-current=true] button") == "beta"
    page.click("#tasks tbody tr:nth-child(3) button")
    assert page.texts("#picked p")[0] == "gamma ran for 5.000 ms" and page.range()[1] - page.range()[0] == 10 * MS


def test_zooming_panning_and_highlighting(page):
    page.open(two_stalls())
    alpha, beta, idle = (page.colour(at(ticks)) for ticks in (330_000, 140_000, 270_500))
    assert idle == [0, 0, 0, 0] and idle != alpha != beta != idle
    page.click("#zoom-in")
    assert page.range() == (at(100_000), at(300_000)) and page.colour(at(110_000)) == beta
    page.pointing(at(200_000)).click_and_hold().move_to_element_with_offset(page.find("#plot"), *page.place(at(150_000))).release().perform()
    assert page.range() == near(150_000, 350_000)
    page.click("#legend button")
    assert page.colour(at(160_000)) == beta and page.colour(at(330_000)) not in (alpha, [0, 0, 0, 0])
    page.click("#zoom-out")
    assert page.range() == WHOLE
    drag = page.pointing(at(200_000)).key_down(Keys.SHIFT).click_and_hold()
    drag.move_to_element_with_offset(page.find("#plot"), *page.place(at(240_000))).release().key_up(Keys.SHIFT).perform()
    assert page.range() == near(200_000, 240_000)


def test_the_wheel_scrolls_the_page_unless_it_is_asked_to_zoom(page):
    page.open(two_stalls())
    origin = ScrollOrigin.from_element(page.find("#plot"), *page.place(at(100_000)))
    # One chain would not keep the wheel in order with the keys and the mouse.
    page.actions().key_down(Keys.CONTROL).perform()
    page.actions().scroll_from_origin(origin, 0, -200).perform()
    page.actions().key_up(Keys.CONTROL).perform()
    eventually(lambda: page.range() != WHOLE)
    assert (zoomed := page.range()) == near(50_000, 250_000)
    page.actions().scroll_from_origin(origin, 0, 20).perform()
    eventually(lambda: page.browser.evaluate("scrollY") == 20)
    assert page.range() == zoomed
    page.pointing(at(90_000)).click().perform()
    page.actions().scroll_from_origin(origin, 0, 200).perform()
    eventually(lambda: page.range() == WHOLE)
    assert page.browser.evaluate("scrollY") == 20


def test_hover_says_what_is_there(page):
    page.open(two_stalls())
    assert page.hover(at(15_000)) == ["alpha ran for 18.000 ms", "Interrupted or preempted for 2.000 ms more", "On cpu0 from 1.010000000 s"]
    assert page.hover(at(21_000), y=88) == ["interrupt 7 ran for 2.000 ms", "On cpu0 from 1.020000000 s"]
    assert page.hover(at(140_000)) == ["Stall 1 of 2: beta ran for 80.000 ms on cpu0 from 1.100000000 s."]
    assert page.hover(at(60_000))[0] == "No run was recorded here"


def test_the_keyboard_reaches_everything(page):
    page.open(two_stalls())
    assert page.find("#picked").get_attribute("aria-live") == "polite"
    for keys, told in [
        (".", "alpha ran for 18.000 ms"),
        (".", "interrupt 7 ran for 2.000 ms"),
        ("..", "gamma ran for 5.000 ms"),
        (",", "Stall 1 of 2: beta"),
        ("n", "Stall 2 of 2: alpha"),
        ("nn", "Stall 2 of 2: alpha"),
        ("p", "Stall 1 of 2: beta"),
    ]:
        page.press(keys)
        assert page.text("#picked").startswith(told), keys
    for keys, start, end in [("+", 100, 180), (Keys.RIGHT, 116, 196), ("aa", 84, 164), ("z", 60, 220), ("0", 0, 400)]:
        page.press(keys)
        assert page.range() == (at(start * 1000), at(end * 1000)), keys
    page.press(Keys.ESCAPE)
    assert page.text("#picked") == ""
    page.find("#stalls tbody tr:nth-child(2) button").send_keys(Keys.ENTER)
    assert page.range() == (at(270_000), at(390_000))


def test_tasks_sort_by_every_column(page):
    page.open(two_stalls())
    slowest_first = "beta alpha gamma"
    orders = ["alpha beta gamma", slowest_first, slowest_first, "gamma alpha beta", *[slowest_first] * 4]
    assert page.texts("#tasks th button") == ["Task", "Run time", "Share", "Runs", "~p50", "~p99", "Longest", "Run lengths"]
    for column, order in enumerate(orders, 1):
        page.click(f"#tasks th:nth-child({column}) button")
        assert page.texts("#tasks td:first-child") == order.split(), column
    page.press(Keys.ENTER)
    assert page.texts("#tasks td:first-child") == ["gamma", "alpha", "beta"]
    assert page.texts("#tasks th[aria-sort] button") == page.texts("#tasks th[aria-sort=ascending] button") == ["Run lengths"]


def test_a_run_that_was_open_at_a_kill_may_have_hung(page):
    page.open(killed_in_a_run())
    assert "while in doze" in page.text("h1") and "one of doze was open" in page.text("#stalls")
    assert "doze, for at least" in page.text("#executors")


def test_an_inferred_stack_is_only_probable(page):
    busy("on_local")
    page.open("run.kymo")
    assert re.search(r"probably at:\s+on_local", page.text("#stalls .card"))


def test_histograms_share_a_labelled_scale(page):
    """A tick is 10 ns: each of three runs waits 10 us and takes 2 ms."""
    turn = [("wake", 0, 1), ("tick", 1000), ("begin", 0, 1), ("tick", 200_000), ("end", 0, 1), ("idle", 0)]
    page.open(simulate(("executor", 0, "loop"), ("adopt", 1, "parser"), *turn * 3, ("save",))[0])
    assert page.text("h1") == "No stalls: the longest run was 2.000 ms, by parser."
    assert page.texts("#tasks .scale span") == ["1 us", "100 us", "10 ms"] * 2
    bars = page.browser.evaluate("[...document.querySelectorAll('.histogram span')].map(bar => [bar.title, parseFloat(bar.style.left)])")
    assert bars == [
        ["3 runs of 1.573 ms to 2.097 ms", pytest.approx(79.9, abs=0.1)],
        ["3 delays of 8.192 us to 12.288 us", pytest.approx(22.8, abs=0.1)],
    ]


def test_dark_and_light_on_a_phone(page):
    def colours():
        return page.browser.evaluate("getComputedStyle(document.body).backgroundColor"), page.colour(at(103_000), y=25)

    dark, light = ("rgb(20, 23, 28)", [255, 128, 136, 255]), ("rgb(255, 255, 255)", [189, 31, 45, 255])
    page.open(two_stalls(), scheme="dark", width=380, density=2)
    page.browser.prefer("dark")
    eventually(lambda: colours() == dark)
    assert page.browser.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    # Firefox may forget the density and the scheme when it opens a page.
    assert page.browser.evaluate("arguments[0].width == devicePixelRatio * arguments[0].clientWidth", page.find("#plot"))
    page.browser.prefer("light")
    eventually(lambda: colours() == light)
    page.click("#theme")
    assert colours() == dark


@pytest.mark.parametrize(
    "names", [("<!--<script>", "</script><img src=x onerror=alert(1)>", "{{data}}"), ("__proto__", "x" * 255, "a\u202eb\nc")], ids=["markup", "odd"]
)
def test_names_stay_text(page, names):
    page.open(two_stalls(names))
    first, worst, last = (name.replace("\u202e", "\\u202e").replace("\n", "\\x0a") for name in names)
    assert page.texts("#tasks td:first-child") == [worst, first, last]
    assert page.text("h1").startswith(worst[:59]) and page.text("h1").endswith("the worst of 2 stalls.")
    assert worst[:59] in page.hover(at(140_000))[0]
    page.press("nn")
    assert page.text("#picked").startswith(f"Stall 2 of 2: {first} ran")
    assert page.browser.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
    assert page.browser.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_the_policy_allows_no_request(page):
    page.open(two_stalls())
    # A data URL, so that a wrong policy would reach nothing else. Firefox exempts local files.
    with open("page.html", "a") as file:
        file.write('''<script src="data:text/javascript,document.title='loaded'"></script>''')
    page.browser.open("page.html")
    assert page.browser.evaluate("[document.scripts.length, document.title == 'loaded']") == [3, False]
    eventually(lambda: any(re.search("Content.Security.Policy", line) for line in page.browser.complaints()))
    # Leaving the page lets its last messages arrive.
    page.open(two_stalls())
    page.browser.complaints()


def test_a_crash_opens_on_the_death(page, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "handle_segv=0:use_sigaltstack=0:exitcode=99")
    run("cc", "-D_GNU_SOURCE", "-g", f"-I{ROOT}/include", "-c", ROOT / "tests/targets/crashing.c")
    run("cc", "crashing.o", *SANITIZE_FLAGS, f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lkymo", "-o", "crashing")
    crash = run("sh", "-c", "ulimit -c 0; exec ./crashing null", env={"KYMO_CRASH_DUMP": "zlib"}, status=-signal.SIGSEGV)
    page.open(crash.stderr.encode())
    assert page.text("h1") == "It died in parser: SIGSEGV at address 0x8."
    assert page.texts("#death .stack li") == report("input")["fatal"]["stack"]
    assert page.texts("#death .stack li")[0].startswith("parse_header at crashing.c:")
    assert page.rows("#death")[-1][-2:] == ["USER_1", "0x2a"]
    page.click("#death .card > button")
    fatal_ns = report("input")["fatal"]["ns"]
    assert page.text("#picked") == f"It died at {fatal_ns // 10**9}.{fatal_ns % 10**9:09} s"
    assert page.range()[0] < fatal_ns <= page.range()[1]


def test_a_death_comes_before_stalls_but_a_clean_exit_does_not(page):
    page.open(two_stalls().switch(400_000, IDLE, C).fatal(401_000, 4, 0xDEAD))
    assert page.text("h1") == "It died in gamma: fatal error, source application, code 0xdead."
    assert page.texts("h2")[:3] == ["How it died", "Just before", "The worst stall"]
    page.open(two_stalls().fatal(401_000, 5, 0))
    assert page.text("h1").startswith("beta held up") and "Ending: exit with code 0" in page.text("#extent")


def test_a_reset_names_the_run_that_was_open(page):
    page.open(simulate(("firmware",), ("executor", 0, "loop"), ("adopt", 1, "poller"), ("begin", 0, 1), ("tick", 100), ("reset",), ("dump", 0, 999))[0])
    assert page.text("h1") == "The target was reset while in poller."
    assert "loop was still in a run of poller, which may have hung." in page.texts("#death p")


def test_the_worst_stalls_cause_and_stack_need_no_click(page):
    server = "import select, time\nloop = select.epoll()\nfor pause in 0, 0, 0, 0.5, 0:\n loop.poll(0.001)\n time.sleep(pause)"
    worst = watch(sys.executable, "-c", server).found["stalls"][0]
    page.open("run.kymo")
    assert worst["stack"] and worst["cause"] in page.text("h1")
    assert page.texts("#stalls .card .stack li") == ["<module> at <string>:5"]


def test_a_recording_without_switches_says_what_it_has(page):
    page.open(Stream().chunk().anchor(0).add(500, "USER_1", 1))
    assert page.text("h1").startswith("No task was seen to run")
    assert "no task switches" in page.text("#no-timeline") and "3 events in 500.000 us" in page.text("#no-timeline")
    assert page.texts("#chart, #controls") == [] and page.rows("#last-events")[-1][-2:] == ["USER_1", "0x1"]


def test_damage_losses_and_a_cut_range_are_said(page):
    stream = two_stalls().chunk(lost=1234).anchor(600_000).switch(600_000, IDLE, A).switch(610_000, A, IDLE)
    page.open(bytes(stream) + b"cut", status=3)
    warnings = [f"Warning: {warning}" for warning in report("input", status=3)["warnings"]]
    assert warnings and page.texts("#cautions p") == ["The recording is damaged. This page has what could be read.", *warnings]
    assert "1,234 events were lost" in page.text("#timeline-notes")
    assert page.hover(at(500_000))[0] == "Events were lost in these 200.000 ms"
    page.open(two_stalls(), "--since", "1.15", "--until", "1.25")
    assert "from 1.150000000 s to 1.250000000 s" in page.text("#cautions")
    assert page.text("h1") == "beta held up cpu0 for 80.000 ms." and page.range() == (at(150_000), at(250_000))


def test_a_wrapped_ring_keeps_its_stall(page):
    def runs(task, ticks, count):
        return [("begin", 0, task), ("tick", ticks), ("end", 0, task), ("idle", 0), ("tick", 100)] * count

    names = [("executor", 0, "loop"), ("adopt", 1, "slow"), ("adopt", 2, "quick")]
    page.open(simulate(*names, *runs(1, 7_000_000, 1), *runs(2, 1000, 2000), ("save",), ring_items=256)[0])
    assert "only long runs are known" in page.text("#timeline-notes")
    page.press("n")
    assert page.text("#picked").startswith("Stall 1 of 1: slow ran for 70.000 ms on loop")
    page.click("#show-events")
    assert page.range()[1] - page.range()[0] < 1 * MS


def test_many_tasks_and_executors_are_all_within_reach(page):
    stream = Stream(processors=40, threads={IDLE: "IDLE"} | {A + i: f"task{i}" for i in range(400)})
    for cpu in range(40):
        stream.chunk(cpu).anchor(0)
        for i in range(10 * cpu, 10 * cpu + 10):
            stream.switch(i % 10 * 1000, IDLE, A + i).switch(i % 10 * 1000 + 1 + i, A + i, IDLE)
    page.open(stream)
    assert page.texts("#tasks td:first-child") == [f"task{399 - i}" for i in range(25)]
    page.click("#tasks .more")
    assert len(page.texts("#tasks td:first-child")) == 225
    page.find("#tasks input").send_keys("task39")
    assert page.texts("#tasks td:first-child") == [f"task{i}" for i in [*range(399, 389, -1), 39]]
    page.click("#tasks tbody button")
    assert page.texts("#picked p") == ["task399 ran for 400.000 us", "On cpu39 from 1.009000000 s"]
    assert page.find("#lanes").get_property("scrollTop") > 0
    page.press(Keys.UP)
    assert page.texts("#picked p") == ["task389 ran for 390.000 us", "On cpu38 from 1.009000000 s"]


def test_a_summarised_page_says_so(page):
    stream = Stream(threads={IDLE: "IDLE", A: "alpha", B: "beta"}).chunk().anchor(0)
    # The ticks wrap once in each lap, so that one lap's bytes serve for all.
    start = len(stream.bytes)
    for tick in range(0, 1 << 22, 256):
        stream.switch(tick, B, A).switch(tick + 192, A, B)
    stream.bytes += stream.bytes[start:] * 15
    page.open(stream)
    assert Path("page.html").stat().st_size < 5 << 20
    assert re.search(r"[\d,]+ of 524,28\d runs and interrupts are summarised.*kymo convert -o x.pftrace", page.text("#timeline-notes"))
    page.press("+" * 12, ".")
    assert re.match(r"\d+ short runs, .* in all\nMost in alpha", "\n".join(page.texts("#picked p")))


@needs_shared
def test_every_capture_opens(page):
    captures = [path for path in (SHARED / "rtems/captures").iterdir() if path.suffix in (".log", ".bin")]
    assert captures
    for capture in captures:
        found = report(capture, status=None)
        page.open(capture, status=0 if found["complete"] else 3)
        tasks = [task for task in found["tasks"] if not task["idle"]]
        assert [(row[0], row[3]) for row in page.rows("#tasks")] == [(task["name"] or "(no name)", f"{task['runs']:,}") for task in tasks], capture
        assert page.texts("#executors td:first-child") == [executor["name"] for executor in found["executors"]]
        assert page.text("h1").endswith(".") and len(page.texts("#chart, #no-timeline")) == 1


def test_a_kernels_problems_interrupts_and_task_lanes(page):
    page.open(played(TOTALS, "deadlock")[0])
    assert re.fullmatch(r"Deadlock: (control|logger) has waited .* ms for (flash|spi_bus), held by (logger|control)\.", page.text("h1"))
    assert {row[0] for row in page.rows("#interrupts")} == {"uart", "interrupt 14", "interrupt 15"}
    page.click("#problems li button")
    assert page.text("#picked") == page.text("h1")
    seen = set()
    page.click("#show-events")
    for key in [Keys.ESCAPE, *[Keys.DOWN] * 7]:
        page.find("#lanes").send_keys(key, ".")
        seen |= {re.sub(r" for [\d.]+ \w+$", "", page.texts("#picked p")[0])}
    assert seen & {"blocked on a notification", "ready"} and "ready, and not running" in page.text("#legend")


def thin_stalls():
    """Twelve stalls of different lengths in a minute, among short runs."""
    stream = Stream(threads={IDLE: "IDLE", A: "alpha", B: "beta"}).chunk()
    for number in range(12):
        start = number * 5_000_000
        stream.anchor(start)
        for short in range(start + 10, start + 20_000, 2_000):
            stream.switch(short, IDLE, B).switch(short + 1_000, B, IDLE)
        stream.switch(start + 20_000, IDLE, A).switch(start + 80_000 + number * 7 % 12 * 1_000, A, IDLE)
    return stream.add(56_000_000, "USER_0")


def test_a_double_click_on_a_stall_shows_that_stall(page):
    page.open(thin_stalls())
    for number in range(12):
        page.click("#show-all")
        start = number * 5_000_000 + 20_000
        page.pointing(at(start + 30_000), y=30 if number % 2 else 62).double_click().perform()
        assert f"alpha ran for {60 + number * 7 % 12}.000 ms" in page.text("#picked")
        assert page.range()[0] <= at(start) and page.range()[1] - page.range()[0] < 200 * MS


def test_the_longest_link_opens_that_run_and_not_one_that_ends_beside_it(page):
    script = [("executor", 0, "one"), ("executor", 1, "two"), ("adopt", 1, "worker"), ("adopt", 2, "worker")]
    script += [("on", 1, 1), ("begin", 1, 1), ("tick", 3_000_000), ("on", 0, 0), ("begin", 0, 2), ("tick", 1_000_000), ("end", 0, 2)]
    page.open(simulate(*script, ("tick", 10), ("on", 1, 1), ("end", 1, 1), ("save",))[0])
    page.click("#tasks button.link")
    assert page.text("#picked").startswith("worker ran for 40.000 ms\n\nOn two")


def test_stalls_are_sorted_and_stepped_through_in_time_order(page):
    page.open(thin_stalls())
    page.press("]", "]")
    assert "ran for 67.000 ms" in page.text("#picked")
    page.click("#stalls th:last-child")
    assert [row[2] for row in page.rows("#stalls")][:3] == ["60.000 ms", "67.000 ms", "62.000 ms"]
    page.click("#next-stall")
    assert "ran for 62.000 ms" in page.text("#picked") and page.texts('#stalls tr[aria-current="true"]')[0].split("\t")[2].strip() == "62.000 ms"
    page.click("#stalls tbody td")
    assert "ran for 60.000 ms" in page.text("#picked")


def test_recent_events_begin_after_the_last_loss(page):
    stream = two_stalls().chunk(lost=7).anchor(500_000).switch(500_010, IDLE, C).switch(505_000, C, IDLE).add(600_000, "USER_0")
    page.open(stream)
    page.click("#show-events")
    assert page.range()[0] >= at(500_000) and "7 events were lost" in page.text("#timeline-notes")


def test_a_libkymo_crash_under_kymo_run_has_its_stack_and_one_pid(page):
    run("cc", "-D_GNU_SOURCE", "-g", f"-I{ROOT}/include", ROOT / "tests/targets/crashing.c", *SANITIZE_FLAGS, f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lkymo", "-o", "crashing")
    found = watch("./crashing", "null", status=-signal.SIGSEGV, preexec_fn=without_core).found
    page.open("run.kymo")
    assert len(found["processes"]) == 1 and page.text("h1") == "It died in parser: SIGSEGV at address 0x8."
    assert page.texts("#death .stack li")[0].startswith("parse_header at crashing.c:")


def without_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


WORKERS = """
import asyncio, ctypes, os, time
async def serve(dies):
    for _ in range(20):
        await asyncio.sleep(0.002)
        time.sleep(0.002)
    if dies: ctypes.string_at(8)
for number in range(3):
    if os.fork() == 0:
        print(os.getpid(), flush=True)
        asyncio.run(serve(number > 0))
        os._exit(0)
    os.wait()
"""


def test_each_process_that_died_is_named_marked_and_has_its_own_events(page):
    _, first, second = map(int, watch(sys.executable, "-c", WORKERS, preexec_fn=without_core).stdout.split())
    page.open("run.kymo")
    assert f"pid {first}, died" in page.text("h1") and page.text("h1").endswith("1 more process died too.")
    assert [re.search(r"pid (\d+)", heading)[1] for heading in page.texts("#death .card h2")] == [str(first), str(second)]
    lanes = [lane["process"] for lane in page.browser.evaluate("JSON.parse(byId('data').textContent)")["timeline"]["lanes"]]
    height = (page.find("#plot").size["height"] - 22) / len(lanes)
    for number, pid in enumerate((first, second), 1):
        page.click(f"#death .pair:nth-child({number}) .card > button")
        assert page.text("#picked").startswith(f"Pid {pid} died")
        page.click(f"#death .pair:nth-child({number}) tbody tr:last-child button")
        page.press(",")
        assert f"pid {pid}," in page.text("#picked")
    page.press(Keys.ESCAPE, "0")
    page.browser.settle()
    # A death's line crosses every lane, and its mark is wider in the lane of the process that died.
    script = """const [plot, y] = arguments, copy = new OffscreenCanvas(plot.width, 1).getContext("2d");
        copy.drawImage(plot, 0, -y);
        return [...copy.getImageData(0, 0, plot.width, 1).data].filter((red, index) => index % 4 == 0 && red == 0xBD).length"""
    marked = [page.browser.driver.execute_script(script, page.find("#plot"), round(22 + height * lane + 2)) for lane in range(len(lanes))]
    assert {int(label.split()[-1]) for label, width in zip(lanes, marked) if width > min(marked)} == {first, second}


def test_the_legend_highlights_a_name_in_every_process(page):
    watch(sys.executable, "-c", WORKERS, preexec_fn=without_core)
    page.open("run.kymo")
    timeline = page.browser.evaluate("JSON.parse(byId('data').textContent)")["timeline"]
    used = {item[2] for lane in timeline["lanes"] for item in lane["runs"]}
    assert len(timeline["lanes"]) == 3 and [timeline["names"][index] for index in used] == page.texts("#legend button")


DEEP = """
import asyncio, time
def parse(depth): return parse(depth - 1) if depth else time.sleep(0.4)
def render(): time.sleep(0.2)
async def job(): parse(60); render()
async def main():
    await asyncio.sleep(0.02)
    await asyncio.create_task(job(), name="report-" * 30)
    await asyncio.sleep(0.02)
asyncio.run(main())
"""


@pytest.fixture
def deep_page(page):
    Path("app.py").write_text(DEEP)
    watch(sys.executable, "app.py")
    page.open("run.kymo", *THRESHOLD, height=800)
    return page


def test_the_flame_graph_zooms_and_searches(deep_page):
    page = deep_page

    def share(name):
        box = page.find(f'#flame-graph [title$=": {name}"]')
        return box.size["width"] / page.find("#flame-graph").size["width"]

    assert share("parse") > share("render") > 0.1 and share("job") > 0.5
    page.find("#flame-search").send_keys("REND")
    assert page.texts("#flame-graph .matches") == ["render"] and page.text("#flame-sum").startswith("Matches: ")
    page.click("#flame-graph .matches")
    assert share("render") == pytest.approx(1) and "parse" not in page.texts("#flame-graph button")
    page.click("#flame-graph button")
    assert share("render") < 0.5


def test_a_stall_has_its_profile_in_sight_beside_a_long_stack_and_name(deep_page):
    page = deep_page
    page.press("n")
    assert [re.search(r" in (\w+)", line)[1] for line in page.texts("#picked .profile li")][:2] == ["parse", "render"]
    for selector in "#picked p", "#picked .profile", "#lanes", "#controls":
        box = page.browser.evaluate("arguments[0].getBoundingClientRect().toJSON()", page.find(selector))
        assert -1 <= box["top"] and box["bottom"] <= 801, selector
    assert page.browser.evaluate("[...document.querySelectorAll('#stalls .scrolls')].every(each => each.scrollWidth <= each.clientWidth)")
    assert "--json" not in page.browser.evaluate("document.querySelector('main').textContent")


def test_a_stall_shows_what_it_waited_for(page):
    watch(BUILD / "tests/commanded", "epoll", input=b"..p..q")
    page.open("run.kymo", *THRESHOLD)
    assert page.text("#stalls .card .wait").startswith("It waited for a pipe: pipe:[")
