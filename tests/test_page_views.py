"""The page's flame graph and its map of segments, in Chromium."""

import pytest
import vrsfile as vrs
from harness import MIB, only, report, sample, value
from page_harness import HOSTILE, PHONE, settle
from traces import new_scene

pytestmark = pytest.mark.browser
scene = pytest.fixture(new_scene, name="scene")

BASE = 0x7F0000000000


def size(count):
    """Bytes as the page writes them."""
    unit = max(0, (count.bit_length() - 1) // 10)
    scaled = count / 1024**unit
    digits = 0 if not unit or scaled >= 99.95 else 1 if scaled >= 9.995 else 2
    return f"{scaled:.{digits}f} {['B', 'KiB', 'MiB', 'GiB'][unit]}"


class View:
    def __init__(self, page, name):
        self.page = page
        self.section = page.locator(f"#{name}")
        self.canvas = self.section.locator("canvas")

    def text(self, selector):
        return self.section.locator(selector).text_content()

    def choose(self, label):
        self.section.get_by_role("button", name=label, exact=True).click()

    def at(self, share, y):
        settle(self.page)
        return {"x": self.canvas.bounding_box()["width"] * share, "y": y}

    def press(self, *keys):
        """What a screen reader hears after the last key."""
        self.canvas.focus()
        for key in keys:
            self.page.keyboard.press(key)
        return self.page.text_content("#announcer")

    def as_text(self, selector):
        if self.section.locator("details").get_attribute("open") is None:
            self.section.locator("summary").click()
        items = self.section.locator(f".as-text {selector}")
        items.first.wait_for()
        return items.all_inner_texts()

    def pixel(self, share, y):
        script = "(canvas, {x, y}) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
        return bytes(self.canvas.evaluate(script, self.at(share, y))[:3]).hex()


def row(number):
    return number * 24 + 3


def names(flame):
    return [line.split(" (")[0].split(":")[0] for line in flame.as_text("span")]


def css_color(page, name):
    script = "name => getComputedStyle(document.documentElement).getPropertyValue(name)"
    return page.evaluate(script, f"--{name}").removeprefix("#")


@pytest.fixture
def training(scene):
    """At the peak, main holds 100 MiB: 70 under train and 30 under load. Then train's are freed."""
    heap = scene.heap()
    for block, mebibytes, *stack in [
        (1, 30, "empty", "load", "main"),
        (2, 50, "empty", "forward", "train", "main"),
        (3, 20, "backward", "train", "main"),
    ]:
        scene.alloc(heap, block << 32, mebibytes * MIB, stack=scene.stack(*stack))
    scene.free(heap, 3 << 32)
    scene.free(heap, 2 << 32)
    return scene.save()


@pytest.fixture
def fragmented(scene):
    """Two segments of 100 MiB with holes of 10, 30 and 25, and a request for 50."""
    driver, pool = scene.heap("driver", flags=vrs.DRIVER), scene.heap("pool", flags=vrs.CACHING)
    for start in (0, 200):
        scene.alloc(driver, BASE + start * MIB, 100 * MIB, "grow")
    for start, length, site in [(0, 40, "weights"), (50, 20, HOSTILE), (200, 75, "weights")]:
        scene.alloc(pool, BASE + start * MIB, length * MIB, site)
    scene.alloc(pool, BASE + 275 * MIB, 25 * MIB, "scratch")
    scene.free(pool, BASE + 275 * MIB)
    scene.sample(scene.gpu, free=5 * MIB)
    scene.failure(pool, 50 * MIB, "logits")
    return scene.save()


def test_the_flame_graph_has_the_reports_figures(open_page, training):
    memory = only(only(report(training)["processes"])["memories"])
    flame = View(open_page(training), "flame")
    for moment, total, sites in [
        ("Peak", "peak_allocated_bytes", "at_peak"),
        ("End", "final_allocated_bytes", "outstanding"),
    ]:
        flame.choose(moment)
        assert flame.text(".summary b") == size(value(memory[total]))
        lines = flame.as_text("li:not(:has(ul)) > span")
        leaves = sorted(line.split(": ")[1].split(" (")[0] for line in lines)
        assert leaves == sorted(size(site["bytes"]) for site in memory[sites])


def test_a_click_on_the_chart_chooses_the_moment(open_page, training):
    page = open_page(training)
    View(page, "flame").choose("End")
    chart = page.locator("#chart canvas").first
    chart.click(position={"x": chart.bounding_box()["width"] * 0.52, "y": 150})
    assert View(page, "flame").text(".summary").startswith("80.0 MiB in 2 blocks from 2 sites")


def test_hover_zoom_and_order(open_page, training):
    page = open_page(training)
    flame = View(page, "flame")
    flame.canvas.hover(position=flame.at(0.72, row(2)))
    assert "load" in page.text_content("#tooltip")
    assert "30.0 MiB (30%) in 1 block" in page.text_content("#tooltip")
    flame.canvas.click(position=flame.at(0.68, row(2)))
    assert names(flame) == ["train", "forward", "empty", "backward"]
    flame.canvas.click(position=flame.at(0.73, row(3)))
    assert names(flame) == ["backward"]
    flame.choose("Zoom out")
    flame.choose("Allocators first")
    assert names(flame)[:3] == ["all", "empty", "forward"]
    assert flame.as_text("span")[1].endswith("80.0 MiB (80%) in 2 blocks")


def test_search_lights_matches_and_counts_bytes_once(open_page, training):
    page = open_page(training)
    flame = View(page, "flame")
    search = flame.section.get_by_role("searchbox")
    search.fill("WARD")
    assert "70.0 MiB (70%) in 2 sites" in flame.text(".matches")
    faded = css_color(page, "wash")
    assert flame.pixel(0.9, row(3)) == faded != flame.pixel(0.6, row(3))
    for name in ("forward", "backward", "forward"):
        search.press("Enter")
        assert flame.text(".detail b") == name
    search.fill("app.py")
    assert "100 MiB (100%) in 3 sites" in flame.text(".matches")
    search.fill("(.*")
    assert flame.text(".matches") == "No match."


def test_the_flame_graph_by_keyboard(open_page, training):
    flame = View(open_page(training), "flame")
    assert flame.press("ArrowDown", "ArrowDown").endswith("70.0 MiB (70%) in 2 blocks")
    assert flame.press("ArrowDown", "ArrowRight").startswith("backward")
    assert flame.press("ArrowRight").startswith("empty")
    flame.press("ArrowUp", "Enter")
    assert names(flame) == ["load", "empty"]
    assert flame.press("ArrowLeft").startswith("train")
    assert flame.press("Escape").startswith("all: 100 MiB")
    flame.press("/")
    assert flame.section.locator("input:focus").count() == 1


def test_long_runs_are_folded_and_tiny_frames_can_be_reached(open_page, scene):
    heap = scene.heap()
    scene.alloc(heap, 1 << 32, 100 * MIB, stack=scene.stack(*(f"f{n}" for n in range(45))))
    scene.alloc(heap, 2 << 32, 1, "tiny")
    flame = View(open_page(scene.save()), "flame")
    assert names(flame) == ["all", "f44", "… 41 more frames", "f2", "f1", "f0"]
    flame.canvas.click(position=flame.at(0.5, row(2)))
    assert names(flame)[:4] == ["all", "f44", "f43", "f42"]
    assert flame.press(*["ArrowDown"] * 43).startswith("f0 ")
    assert flame.press("Escape", "ArrowDown", "End").endswith("1 B (<1%) in 1 block")
    assert names(flame) == ["tiny"]


def test_frames_too_narrow_to_draw_open_as_a_group(open_page, scene):
    heap = scene.heap()
    for number in range(1000):
        scene.alloc(heap, (number + 1) << 32, 5000 - number, f"f{number}")
    flame = View(open_page(scene.save()), "flame")
    flame.canvas.click(position=flame.at(0.995, row(1)))
    assert names(flame) == ["40 small frames", *(f"f{number}" for number in range(960, 1000))]


def test_the_map_opens_on_the_failure_with_the_request_to_scale(open_page, fragmented):
    failure = only(only(only(report(fragmented)["processes"])["memories"])["failures"])
    holes = View(open_page(fragmented), "map")
    assert "65.0 MiB (33%) is free in 3 holes, the largest of 30.0 MiB" in holes.text(".summary")
    expected = [failure["requested_bytes"], 30 * MIB]
    expected += [value(failure["cached_bytes"]), value(failure["free_bytes"])]
    figures = holes.section.locator(".request-bars .number").all_inner_texts()
    assert figures == [size(count) for count in expected]
    widths = [bar.bounding_box()["width"] for bar in holes.section.locator(".amount").all()]
    assert widths == pytest.approx([widths[2] * count / expected[2] for count in expected], abs=1)
    assert holes.as_text("tbody tr")[0].split("\t") == [
        hex(BASE), "100 MiB", "60.0 MiB", "2", "40.0 MiB", "30.0 MiB"
    ]  # fmt: skip
    holes.choose("Peak")
    assert "40.0 MiB (20%) is free in 2 holes" in holes.text(".summary")
    assert holes.section.locator(".request-bars").count() == 0


def test_the_map_by_keyboard(open_page, fragmented):
    holes = View(open_page(fragmented), "map")
    assert holes.press("ArrowRight").startswith(f"Segment of 100 MiB at {hex(BASE + 200 * MIB)}")
    assert holes.press("Enter").startswith("Block of 75.0 MiB at offset 0 B. weights")
    assert holes.press("End") == "Hole of 25.0 MiB at offset 75.0 MiB"
    assert holes.press("h") == "Hole of 30.0 MiB at offset 70.0 MiB"
    assert holes.press("Escape").startswith(f"Segment of 100 MiB at {hex(BASE)}")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_site_has_one_colour_and_is_picked_everywhere(open_page, fragmented, theme):
    page = open_page(fragmented, color_scheme=theme)
    flame, holes = View(page, "flame"), View(page, "map")
    assert holes.pixel(0.3, 4) == flame.pixel(0.3, row(1)) == css_color(page, "series-0")
    flame.press("ArrowDown", "End", "p")
    assert holes.pixel(0.3, 4) == css_color(page, "shared")
    holes.choose("Show all sites")
    assert flame.pixel(0.3, row(1)) == css_color(page, "series-0")
    holes.choose("Holes")
    assert holes.pixel(0.3, 4) == css_color(page, "shared")
    assert holes.pixel(0.65, 4) == css_color(page, "hole-solid")


def test_names_stay_text(open_page, fragmented):
    page = open_page(fragmented)
    flame, holes = View(page, "flame"), View(page, "map")
    flame.section.get_by_role("searchbox").fill(HOSTILE)
    flame.section.get_by_role("searchbox").press("Enter")
    assert flame.text(".detail b") == HOSTILE
    assert HOSTILE in only(flame.as_text("span"))
    flame.canvas.hover(position=flame.at(0.5, row(1)))
    assert HOSTILE in page.text_content("#tooltip")
    assert HOSTILE in holes.press("h", "ArrowLeft")
    assert HOSTILE in holes.text(".detail") and HOSTILE in holes.text(".legend")
    assert page.locator("img").count() == 0


def test_touch_on_a_phone(open_page, fragmented):
    page = open_page(fragmented, **PHONE)
    flame, holes = View(page, "flame"), View(page, "map")
    flame.canvas.tap(position=flame.at(0.3, 48))
    assert "115 MiB (72%) in 2 blocks" in flame.text(".detail")
    holes.canvas.tap(position=holes.at(0.3, 15))
    assert "Block of 40.0 MiB" in holes.text(".detail")
    holes.canvas.tap(position=holes.at(0.9, 15))
    assert "Hole of 30.0 MiB" in holes.text(".detail")
    holes.as_text("tr")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_a_trace_without_segments_says_why(open_page, scene):
    scene.alloc(scene.heap("driver", flags=vrs.DRIVER), BASE, MIB, "main")
    holes = View(open_page(scene.save()), "map")
    assert "straight from the driver" in holes.text(".summary")
    assert holes.canvas.is_hidden()


def test_a_pool_that_shows_only_totals_still_has_its_request_drawn(open_page, scene):
    pool = scene.heap("pool", flags=vrs.CACHING)
    scene.alloc(pool, BASE, 60 * MIB, "main")
    scene.totals(pool, reserved=100 * MIB)
    scene.failure(pool, 50 * MIB)
    holes = View(open_page(scene.save()), "map")
    assert "40.0 MiB cached, but this trace has only its totals" in holes.text(".summary")
    figures = holes.section.locator(".request-bars .number").all_inner_texts()
    assert figures == ["50.0 MiB", "unknown", "40.0 MiB", "unknown"]


def test_many_failures_are_chosen_from_a_list(open_page, scene):
    driver, pool = scene.heap("driver", flags=vrs.DRIVER), scene.heap("pool", flags=vrs.CACHING)
    scene.alloc(driver, BASE, 100 * MIB)
    for number in range(8):
        scene.alloc(pool, BASE + number * 10 * MIB, 10 * MIB, "main")
        scene.failure(pool, 200 * MIB)
    page = open_page(scene.save())
    holes = View(page, "map")
    assert "20.0 MiB (20%) is free" in holes.text(".summary")
    holes.section.get_by_role("combobox").select_option("Failure 3")
    assert "70.0 MiB (70%) is free" in holes.text(".summary")
    assert View(page, "flame").text(".summary b") == "30.0 MiB"


def test_thousands_of_segments(open_page, scene):
    driver, pool = scene.heap("driver", flags=vrs.DRIVER), scene.heap("pool", flags=vrs.CACHING)
    for number in range(3000):
        scene.alloc(driver, BASE + number * 4 * MIB, 2 * MIB)
        scene.alloc(pool, BASE + number * 4 * MIB, MIB // (4 if number == 1234 else 1), "cache")
    holes = View(open_page(scene.save()), "map")
    assert "in 3,000 holes, the largest of 1.75 MiB" in holes.text(".summary")
    assert holes.canvas.bounding_box()["height"] <= 420
    holes.choose("Most free")
    assert hex(BASE + 1234 * 4 * MIB) in holes.press("Home")


def test_a_real_snapshot_that_ran_out(open_page):
    path = sample("torch_snapshot/oom_expandable_3gpu.pickle")
    memory = only([m for m in only(report(path)["processes"])["memories"] if m["failures"]])
    failure = only(memory["failures"])
    page = open_page(path)
    assert View(page, "flame").text(".summary b") == size(value(memory["peak_allocated_bytes"]))
    room = [value(failure[f"{key}_bytes"]) for key in ("largest_free", "cached", "free")]
    figures = page.locator(".request-bars .number").all_inner_texts()
    assert figures == [size(count) for count in [failure["requested_bytes"], *room]]


def test_a_trace_without_memory_has_neither_view(open_page, scene):
    page = open_page(scene.save())
    assert page.locator("#flame").is_hidden() and page.locator("#map").is_hidden()
