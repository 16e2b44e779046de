"""The console in Chromium. A script error or a breach of the page's policy fails any test."""

import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from orthant_bench.server import PASSWORD, Server
from servers import run_server

SALES = """CREATE TABLE sales AS
SELECT DATE '2026-01-01' + (n % 90)::int AS day, (n % 50)::int AS store_id, n % 1000 AS amount
FROM generate_series(1, 2000000) AS n;
CREATE TABLE stores AS SELECT n::int AS id, 'town ' || n % 5 AS town
FROM generate_series(0, 49) AS n"""
BY_STORE = "SELECT store_id, sum(amount) FROM sales GROUP BY 1 ORDER BY 1"
ENDLESS = "SELECT sum(n % 7) FROM generate_series(1, 100000000000000) AS n"
PAGES = ["", "query", "cubes", "design", "operations", "operations/jobs", "operations/streams"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def server(binary: Path, files: Path) -> Iterator[Server]:
    with run_server(binary, files) as server:
        server.connect().run(SALES)
        yield server


@pytest.fixture
def page(browser: Browser, server: Server) -> Iterator[Page]:
    """On the overview, after a login from the keyboard."""
    with browser.new_context(base_url=f"http://127.0.0.1:{server.http_port}") as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: faults.append(message.text))
        page.goto("/")
        expect(page.get_by_label("User")).to_be_focused()
        page.keyboard.type("admin")
        page.keyboard.press("Tab")
        page.keyboard.type(f"{PASSWORD}\n")
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        yield page
        assert [fault for fault in faults if "status of 4" not in fault] == []


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def link(page: Page, name: str) -> Locator:
    return page.get_by_role("link", name=name, exact=True)


def run(page: Page, sql: str) -> Locator:
    page.get_by_label("SQL").fill(sql)
    button(page, "Run").click()
    return page.get_by_role("region", name="Result")


def reach(page: Page, target: Locator) -> None:
    """Presses Tab until `target` has the focus, and checks that this shows."""
    expect(target).to_be_attached()
    page.wait_for_load_state()
    for _ in range(100):
        if target.evaluate("own => own === document.activeElement"):
            outlined = (
                "own => [own, own.parentNode].some(e => getComputedStyle(e).outlineStyle != 'none')"
            )
            assert target.evaluate(outlined) or target.evaluate("own => own.matches('textarea')")
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def press(page: Page, target: Locator, key: str = "Enter") -> None:
    reach(page, target)
    page.keyboard.press(key)


def test_a_slow_query_becomes_a_fast_one(page: Page) -> None:
    link(page, "Query").click()
    result = run(page, BY_STORE)
    expect(result.locator(".badge")).to_have_text("Raw")
    expect(result).to_contain_text("no cube is defined on sales")
    raw_rows = result.locator("tbody").inner_text()

    link(page, "See recommendations").click()
    expect(page.locator(".advice")).to_contain_text("CREATE CUBE")
    button(page, "Accept and build").click()
    expect(page.locator("#jobs .badge")).to_have_text("Succeeded")
    expect(page.locator("h1 .badge")).to_have_text("Ready")

    link(page, "Query").click()
    expect(page.get_by_label("SQL")).to_have_value(BY_STORE)
    button(page, "Run").click()
    expect(result.locator(".badge")).to_have_text("Cube")
    expect(result.locator(".provenance code")).to_have_text("store_id")
    assert result.locator("tbody").inner_text() == raw_rows

    page.get_by_label("Chart").check()
    expect(result.get_by_role("img", name="sum")).to_be_visible()
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 51
    link(page, "Overview").click()
    expect(page.locator("#speedups")).to_contain_text("faster")


def test_a_build_shows_its_progress_and_can_be_canceled(page: Page, server: Server) -> None:
    server.connect().run(
        "CREATE CUBE slow FROM sales DIMENSIONS (length(md5(repeat(amount::text, 1000))) AS a)"
        " MEASURES (count(*)) WITH (auto_refresh = 'off')"
    )
    page.goto("/cubes/slow")
    button(page, "Build").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    reach(page, button(page, "Cancel"))
    time_so_far = page.locator("#jobs td.number:not(.note)")
    expect(time_so_far).not_to_have_text(time_so_far.inner_text())
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#jobs .badge")).to_have_text("Canceled")


def test_cancel_stops_the_statement_and_errors_show(page: Page, server: Server) -> None:
    def await_sessions(count: int) -> None:
        deadline = time.monotonic() + 60
        while f"orthant_sessions {count}\n" not in page.request.get("/metrics").text():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    page.goto("/query")
    result = run(page, ENDLESS)
    await_sessions(1)
    button(page, "Cancel").click()
    expect(result).to_contain_text("canceled")
    await_sessions(0)
    expect(run(page, "SELECT nothing").get_by_role("alert")).to_contain_text("42703")
    expect(run(page, "SELECT '<b>x</b>' AS a").locator("td").nth(1)).to_have_text("<b>x</b>")

    server.connect().run("ALTER ROLE admin PASSWORD 'another'")
    button(page, "Run").click()
    expect(page).to_have_url(re.compile("/login"))


def test_everything_works_from_the_keyboard(page: Page) -> None:
    press(page, link(page, "Design"))
    press(page, page.get_by_label("Fact table"), "ArrowDown")
    press(page, page.get_by_label("Add a lookup table"), "End")
    expect(page.get_by_label("Equal to")).to_have_value("sales.store_id")
    press(page, button(page, "Count values"))
    expect(page.get_by_role("row").filter(has_text="town")).to_contain_text("5")
    press(page, page.get_by_label("dimension stores.town"), "Space")
    expect(page.locator("#estimate")).to_contain_text("1 cuboid")
    press(page, page.get_by_label("dimension sales.day"), "Space")
    expect(page.locator("#estimate .badge")).to_contain_text("+")
    press(page, page.get_by_label("sum sales.amount"), "Space")
    expect(page.locator("#statement")).to_contain_text("MEASURES (sum(amount))")
    reach(page, page.get_by_label("Cube name"))
    page.keyboard.type("towns")
    press(page, button(page, "Create and build"))
    expect(page.locator("h1")).to_have_text("towns Ready")
    expect(page.locator("#joins")).to_contain_text("sales.store_id = stores.id")
    press(page, button(page, "Merge…"))
    press(page, button(page, "Merge"))
    expect(page.locator(".stat", has_text="Segments").locator("strong")).to_have_text("1")
    press(page, button(page, "Optimize"))
    expect(page.locator("#jobs")).to_contain_text("Optimize")

    press(page, link(page, "Query"))
    expect(page.get_by_label("SQL")).to_be_focused()
    page.keyboard.type("SELECT day, sum(amount) FROM sales GROUP BY ")
    press(page, page.locator("summary", has_text="sales"))
    press(page, page.get_by_role("button", name="day date"))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#summary")).to_contain_text("90 rows")
    press(page, page.get_by_label("Table", exact=True), "ArrowRight")
    expect(page.get_by_role("img", name="sum")).to_be_visible()

    press(page, link(page, "Operations"))
    press(page, link(page, "1 hour"))
    expect(page.locator(".stats")).to_contain_text("in 1 hour")
    press(page, link(page, "Cubes"))
    reach(page, page.get_by_label("Search cubes"))
    page.keyboard.type("zz")
    expect(page.locator(".empty")).to_contain_text("No cube matches")
    page.keyboard.press("Control+A")
    page.keyboard.type("tow")
    press(page, link(page, "towns"))
    press(page, button(page, "Drop…"))
    expect(button(page, "Keep it")).to_be_focused()
    page.keyboard.press("Escape")
    press(page, button(page, "Drop…"))
    press(page, button(page, "Drop cube"))
    expect(page.locator(".empty")).to_contain_text("No cubes yet")
    press(page, button(page, "Log out"))
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_no_page_is_wider_than_a_phone(page: Page, server: Server) -> None:
    client, name = server.connect(), "a_long_name_" * 5
    client.run(f"CREATE CUBE {name} FROM stores DIMENSIONS (town AS {name}) MEASURES (count(*))")
    client.run(f"BUILD CUBE {name}")
    client.run(BY_STORE)
    page.set_viewport_size({"width": 390, "height": 800})
    for path in [*PAGES, f"cubes/{name}"]:
        page.goto(f"/{path}")
        expect(page.locator(".waiting")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path
