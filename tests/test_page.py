"""The HTML report in Chromium: the answer, the switch, the chart, the lanes and the table."""

import re

import pytest
from harness import BUILD, MIB, only, report, sample, value, vramscope
from page_harness import HOSTILE, PHONE, settle
from traces import Scene
from vrsfile import CACHING, COPY, DRIVER, JOINED_LATE, KERNEL, NO_TIMES, SEGMENT, TENSORS

pytestmark = pytest.mark.browser
MS = 1_000_000
GUTTER = 58
# Of the first site, in the light theme.
BLUE = [0x00, 0x72, 0xB2]
CACHED_GREY = [0xE9, 0xEC, 0xF0]


def size(count):
    """As the text report writes it."""
    units = ["B", "KiB", "MiB", "GiB", "TiB"]
    unit = next(n for n in range(len(units)) if abs(count) / 1024**n < 1023.5)
    scaled = count / 1024**unit
    decimals = 0 if not unit or scaled >= 99.95 else 1 if scaled >= 9.995 else 2
    return f"{scaled:.{decimals}f} {units[unit]}"


def figure(observed):
    return size(observed["value"]) if observed["status"] == "available" else "unknown"


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def column(page, key):
    return texts(page, f"#sites .site [data-key={key}]")


def site_names(page):
    return [text.split()[0] for text in texts(page, "#sites .site th")]


def plot(page):
    return page.locator("#chart canvas").first


def spot(canvas, fraction, y=150):
    """A point of the viewport, at this part of the time axis."""
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    box = canvas.bounding_box()
    return box["x"] + GUTTER + fraction * (box["width"] - GUTTER), box["y"] + y


def shown_ms(page):
    """(from, length), or None if all is shown."""
    match = re.fullmatch(r"(\S+) ms from (\S+) ms", page.text_content("#chart output"))
    return match and (float(match[2]), float(match[1]))


def assert_shows(page, memory):
    assert [re.sub("^(at least|about) ", "", text) for text in texts(page, ".tile .big")] == [
        figure(memory["peak_allocated_bytes"]),
        figure(memory["peak_reserved_bytes"]),
        figure(memory["final_allocated_bytes"]),
        "unknown" if memory["allocations"] is None else f"{memory['allocations']:,}",
    ]
    held = [size(site["bytes"]) for site in memory["at_peak"]]
    assert texts(page, "#holders strong")[:3] == held[:3]
    assert column(page, "at_peak_bytes")[: len(held)] == held[:15]
    total = page.text_content("#sites tfoot [data-key=at_peak_bytes]")
    assert total == figure(memory["peak_allocated_bytes"])


def training(folder, **process):
    """100 ms: weights throughout, activations from 20 to 40, gradients from 60 to 80."""
    scene = Scene(folder, **process)
    heap = scene.heap()
    scene.alloc(heap, 0x1000_0000, 91 * MIB + MIB // 4, "weights", time=0)
    scene.event("range_begin", text="forward", time=20 * MS)
    scene.alloc(heap, 0x2000_0000, 30 * MIB, stack=scene.stack("activations", "Model.forward"))
    gpu = scene.gpu
    gemm = scene.name("gemm")
    scene.event("activity", work=KERNEL, device=gpu, name=gemm, start=25 * MS, end=35 * MS)
    scene.free(heap, 0x2000_0000, time=40 * MS)
    scene.event("range_end")
    scene.event("activity", work=COPY, device=gpu, bytes=3 * MIB, start=45 * MS, end=55 * MS)
    scene.alloc(heap, 0x3000_0000, 50 * MIB, "gradients", time=60 * MS)
    scene.free(heap, 0x3000_0000, time=80 * MS)
    scene.alloc(heap, 0x4000_0000, 2 * MIB, "loss", time=100 * MS)
    return scene


def out_of_memory(folder, name="attention", **process):
    scene = Scene(folder, **process)
    gpu = scene.device(1, capacity=1024 * MIB, name=name)
    driver = scene.heap("driver", device=gpu, flags=DRIVER)
    pool = scene.heap(name, device=gpu, parent=driver, flags=CACHING | TENSORS)
    scene.event("range_begin", text=name)
    scene.alloc(driver, 1 << 32, 900 * MIB, name, flags=SEGMENT)
    scene.alloc(pool, 1 << 32, 800 * MIB, name)
    scene.sample(gpu, capacity=1024 * MIB, free=24 * MIB, process=1000 * MIB)
    scene.event("activity", work=KERNEL, device=gpu, name=scene.name(name), start=0, end=9000)
    scene.failure(pool, 500 * MIB, name)
    return scene


def test_the_demo_agrees_with_the_json(record, open_page):
    recording = record(BUILD / "examples" / "leak")
    page = open_page(recording.folder)
    memory, activity = recording.memory, only(recording.process["activity"])
    assert_shows(page, memory)
    assert "smooth_twice" in page.text_content("#growth")
    assert f"{activity['kernels']} kernels, {activity['copies']} copies" in page.inner_text(
        "#chart"
    )
    assert f"capacity: {size(memory['capacity_bytes'])}, above" in page.inner_text("#chart")
    assert not page.locator("#verdict").count()
    assert page.is_hidden("#process") and page.is_hidden("#memory")


def test_it_opens_on_the_verdict_and_switches(tmp_path, open_page):
    failed = out_of_memory(tmp_path, pid=2)
    failed.alloc(failed.heap(), 64, 950 * MIB, "elsewhere")
    inputs = training(tmp_path, pid=1).save(), failed.save()
    first, second = report(*inputs)["processes"]
    healthy, memory = second["memories"]
    failure = only(memory["failures"])
    page = open_page(*inputs)

    assert_shows(page, memory)
    verdict = page.locator("#verdict")
    assert verdict.bounding_box()["y"] < 200
    for text in ("500 MiB", failure["verdict"], failure["explanation"], failure["remedy"]):
        assert text in verdict.inner_text()
    accounts = memory["account_at_peak"], failure["account"], memory["account_at_end"]
    terms = "tensor_bytes", "cached_bytes", "unexplained_bytes", "driver_bytes"
    shown = [text.removeprefix("about ") for text in texts(page, "#account td.number")]
    assert shown == [size(value(account[term])) for term in terms for account in accounts]

    page.select_option("#memory", index=0)
    assert_shows(page, healthy)
    assert not verdict.count()
    page.select_option("#process", index=0)
    assert_shows(page, only(first["memories"]))
    assert "pid 1" in page.title()


def test_what_is_not_known_is_not_zero(tmp_path, open_page):
    scene = Scene(tmp_path)
    scene.alloc(scene.heap(flags=CACHING | TENSORS), 64, MIB, "tensor")
    memory = scene.memory()
    page = open_page(scene.path)
    reserved = memory["peak_reserved_bytes"]
    assert texts(page, "#reserved dd") == ["unknown", reserved["reason"]]
    assert texts(page, "#account tr:has-text('unexplained') td") == ["unknown", "unknown"]
    assert texts(page, "#chart .legend > span") == ["reserved: unknown", "capacity: unknown"]
    page.mouse.move(*spot(plot(page), 0.9))
    assert "unknown reserved" in page.inner_text("#tooltip")


@pytest.mark.parametrize("reserved_mib", [1, 4])
def test_reserved_bytes_are_unknown_before_the_first_totals(tmp_path, open_page, reserved_mib):
    scene = Scene(tmp_path)
    pool = scene.heap(flags=CACHING)
    scene.alloc(pool, 64, MIB, "early", time=MS)
    scene.totals(pool, reserved=reserved_mib * MIB, time=50 * MS)
    scene.totals(pool, reserved=8 * MIB, time=100 * MS)
    page = open_page(scene.save())
    assert "reserved: unknown before 50.0 ms" in texts(page, "#chart .legend > span")
    for across, reserved in [(0.25, "unknown"), (0.75, size(reserved_mib * MIB))]:
        page.mouse.move(*spot(plot(page), across))
        assert f"{reserved} reserved" in page.inner_text("#tooltip")


def test_a_peak_that_may_be_higher_says_so(tmp_path, open_page):
    scene = Scene(tmp_path)
    scene.alloc(scene.heap(flags=JOINED_LATE), 64, MIB, "late")
    assert "Peak at least 1.00 MiB" in vramscope("report", scene.save()).stdout
    assert open_page(scene.path).inner_text("#peak .big") == "at least 1.00 MiB"


def test_a_click_picks_the_moment(tmp_path, open_page):
    page = open_page(training(tmp_path).save())
    page.mouse.click(*spot(plot(page), 0.3))
    assert "121 MiB allocated at 20.0 ms" in page.inner_text("#tooltip")
    assert site_names(page)[:3] == ["weights", "gradients", "activations"]
    assert column(page, "moment") == ["91.2 MiB", "0 B", "30.0 MiB", "0 B"]
    page.mouse.click(*spot(plot(page), 0.7))
    assert texts(page, "#chart .choices [aria-pressed=true]") == ["Peak"]
    assert not column(page, "moment")


def test_zooming_and_panning_with_a_mouse(tmp_path, open_page):
    page = open_page(training(tmp_path).save())
    page.mouse.move(*spot(plot(page), 0.5))
    page.mouse.down()
    page.mouse.move(*spot(plot(page), 0.75), steps=3)
    page.mouse.up()
    assert shown_ms(page) == pytest.approx((50.5, 25.2), abs=0.3)
    page.mouse.move(*spot(plot(page), 0.2))
    assert "91.2 MiB allocated at 40.0 ms" in page.inner_text("#tooltip")

    page.keyboard.down("Shift")
    page.mouse.down()
    page.mouse.move(*spot(plot(page), 0.7), steps=3)
    page.mouse.up()
    page.keyboard.up("Shift")
    assert shown_ms(page) == pytest.approx((37.9, 25.2), abs=0.3)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.locator("#chart output", has_text="15.3 ms from").wait_for()
    page.keyboard.up("Control")
    page.click("[aria-label='Show all the time']")
    assert shown_ms(page) is None


def test_the_keyboard_alone(tmp_path, open_page):
    page = open_page(training(tmp_path).save())

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.text_content("#announcer")

    for _ in range(20):
        if not plot(page).evaluate("canvas => canvas === document.activeElement"):
            press("Tab")
    assert press("Home", "ArrowRight") == "20.0 ms: 121 MiB allocated"
    assert press("End") == "the end: 93.2 MiB allocated"
    assert press("p") == "the peak: 141 MiB allocated"
    assert press("ArrowLeft") == "40.0 ms: 91.2 MiB allocated"
    press("+")
    assert shown_ms(page) == (20, 50.5)
    press("0")
    assert shown_ms(page) is None
    assert press("Tab", "ArrowRight").startswith("forward, 20.0 ms")
    assert press("ArrowDown", "Enter") == "gemm, 10.0 ms, from 25.0 ms"
    assert shown_ms(page) == (24.5, 11)
    press("/", *"grad")
    assert site_names(page) == ["gradients"]


def test_work_lies_on_the_charts_axis(tmp_path, open_page):
    page = open_page(training(tmp_path).save())
    lanes = page.locator("#chart canvas").last
    page.mouse.move(*spot(lanes, 0.5, y=96))
    assert "10.0 ms, from 45.0 ms · 3.00 MiB" in page.inner_text("#tooltip")
    page.mouse.move(*spot(lanes, 0.5, y=61))
    assert page.is_hidden("#tooltip")
    page.mouse.click(*spot(lanes, 0.3, y=26))
    assert shown_ms(page) == (19, 22)


def test_a_spike_far_under_a_pixel_is_drawn(tmp_path, open_page):
    scene = Scene(tmp_path)
    heap = scene.heap()
    for step in range(2000):
        scene.alloc(heap, 64, 100 * MIB if step in (700, 1300) else MIB, "step", time=step * MS)
        scene.free(heap, 64, time=step * MS + 1)
    page = open_page(scene.save())
    row = plot(page).evaluate("c => [...c.getContext('2d').getImageData(0, 40, c.width, 1).data]")
    # The first spike is under the peak's mark.
    x = only([at // 4 for at in range(0, len(row), 4) if row[at : at + 3] == BLUE])
    assert (x - GUTTER) / (len(row) / 4 - GUTTER) == pytest.approx(0.65, abs=0.01)
    page.mouse.move(*spot(plot(page), (x + 1 - GUTTER) / (len(row) / 4 - GUTTER)))
    assert "100 MiB allocated at 1.30 s" in page.inner_text("#tooltip")


def test_the_chart_is_to_scale_under_the_capacity(tmp_path, open_page):
    page = open_page(out_of_memory(tmp_path).save())
    pixels = plot(page).evaluate("c => [...c.getContext('2d').getImageData(900, 0, 1, 276).data]")
    rows = [pixels[at : at + 3] for at in range(0, len(pixels), 4)]
    # 252 pixels stand for the capacity, and a margin of 2%.
    mib_a_pixel = 1024 * 1.02 / 252
    assert rows.count(BLUE) * mib_a_pixel == pytest.approx(800, abs=8)
    assert (276 - rows.index(CACHED_GREY)) * mib_a_pixel == pytest.approx(900, abs=8)


def test_searching_sorting_and_paging(tmp_path, open_page):
    scene = Scene(tmp_path)
    heap = scene.heap()
    for n in range(1, 2001):
        stack = scene.stack(f"f{n:04}", "Encoder.run" if n % 100 == 0 else "decode")
        scene.alloc(heap, n << 24, n * 1024, stack=stack)
    memory = scene.memory()
    page = open_page(scene.path)
    assert_shows(page, memory)
    page.click("#sites >> text=Next")
    assert site_names(page) == [f"f{n}" for n in range(1985, 1970, -1)]
    page.click("#sites thead >> text=At the peak")
    assert column(page, "at_peak_bytes")[:2] == ["1.00 KiB", "2.00 KiB"]

    page.fill("#sites input", "encoder.RUN f1")
    assert site_names(page) == [f"f{n}" for n in range(1000, 2000, 100)]
    assert texts(page, "#sites tfoot tr > *")[:2] == ["10 sites", size(14500 * 1024)]
    page.click("#sites .site >> text=f1200")
    assert [text.split()[0] for text in texts(page, "#sites .stack li")] == ["f1200", "Encoder.run"]
    page.fill("#sites input", "(.*")
    assert page.inner_text("#sites output") == "No site matches."
    page.click("#holders button >> nth=1")
    assert page.inner_text("#sites :focus").startswith("f1999")


def test_names_stay_text(tmp_path, open_page):
    page = open_page(out_of_memory(tmp_path, HOSTILE, program=HOSTILE.replace("/", "")).save())
    for selector in ("#verdict", "#holders", "#chart .legend", "#chart .totals", "#sites .site"):
        assert HOSTILE in page.text_content(selector)
    lanes = page.locator("#chart canvas").last
    for canvas, y in ((plot(page), 150), (lanes, 26), (lanes, 61)):
        page.mouse.move(*spot(canvas, 0.5, y))
        assert page.is_visible("#tooltip") and HOSTILE in page.text_content("#tooltip")
    page.click("#sites .site button")
    assert not page.locator("img").count()


def test_themes(tmp_path, open_page):
    page = open_page(training(tmp_path).save(), color_scheme="dark")

    def looks():
        settle(page)
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        band = plot(page).evaluate("c => [...c.getContext('2d').getImageData(200, 260, 1, 1).data]")
        return int(re.search(r"\d+", paper)[0]) > 128, band[:3] == BLUE

    assert looks() == (False, False)
    page.click("text=Light theme")
    assert looks() == (True, True)


def test_a_phone(tmp_path, open_page):
    wide = out_of_memory(tmp_path, "long" * 100, pid=2).save()
    page = open_page(training(tmp_path, pid=1).save(), wide, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    page.select_option("#process", index=0)
    page.touchscreen.tap(*spot(plot(page), 0.3))
    assert "30.0 MiB" in column(page, "moment")

    session = page.context.new_cdp_session(page)
    for kind, fractions in (("Start", (0.4, 0.6)), ("Move", (0.3, 0.7)), ("End", ())):
        points = [spot(plot(page), fraction) for fraction in fractions]
        fingers = [{"x": x, "y": y} for x, y in points]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    settle(page)
    assert shown_ms(page) == pytest.approx((25, 50.5), abs=2)


def test_traces_with_little_in_them(tmp_path, open_page):
    page = open_page(Scene(tmp_path).save())
    assert "The trace holds no allocation." in page.inner_text("#answer")
    assert page.is_hidden("#chart") and page.is_hidden("#sites")

    scene = Scene(tmp_path, pid=2)
    scene.event("activity", work=KERNEL, device=scene.gpu, start=100, end=900)
    assert open_page(scene.save()).inner_text("#chart h2") == "Activity over time"

    page = open_page(training(tmp_path, pid=3, flags=NO_TIMES).save())
    page.mouse.move(*spot(plot(page), 0.5))
    assert "allocated at event" in page.inner_text("#tooltip")


@pytest.mark.parametrize(
    "name",
    [
        "torch_snapshot/oom_expandable_3gpu.pickle",
        "torch_snapshot/legacy_2023_oom_observer.pickle",
        "kineto/v100_resnet50_2021_memory.json.gz",
    ],
)
def test_real_files(name, open_page):
    page = open_page(sample(name))
    text = vramscope("report", sample(name)).stdout
    assert f"Peak {page.inner_text('#peak .big')}" in text
    memories = only(report(sample(name))["processes"])["memories"]
    for index, memory in enumerate(memories):
        if len(memories) > 1:
            page.select_option("#memory", index=index)
        assert_shows(page, memory)
