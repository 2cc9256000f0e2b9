"""The overview, as headless Chromium lays it out, against the counts of pandas."""

import pytest

import utterly
from tests.dated_results import MARKUP, ZONE, call, frame_of, weeks_of_calls, write


@pytest.fixture
def opened(browser, tmp_path):
    """The page must fit a phone, and fetch nothing."""
    page, path = browser.new_page(viewport={"width": 360, "height": 700}), tmp_path / "page.html"
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def open_overview(results, **options):
        utterly.overview(write(tmp_path / "results.jsonl", results), path, **options)
        page.goto(path.as_uri(), timeout=180_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("script, img").count() == 0
        return page

    yield open_overview
    page.close()
    assert requests == [path.as_uri()]


def texts(place, selector):
    return place.locator(selector).all_text_contents()


def heights(place, selector, edge):
    """Each mark's, in the units of its plot's axis."""
    top = float(texts(place, f".y:has(+ {selector}) span")[0].strip("%"))
    script = f"""marks => marks.map(mark => {{
        const own = mark.getBoundingClientRect(), whole = mark.parentNode.getBoundingClientRect();
        return (whole.bottom - own.top - {edge} * own.height) / whole.height }})"""
    return [top * own for own in place.locator(f"{selector} a span").evaluate_all(script)]


def test_the_page_shows_the_counts_and_the_calls_behind_them(opened):
    results = weeks_of_calls()
    page, frame = opened(results, by="queue", timezone=ZONE), frame_of(results)
    weeks, unfamiliar = frame.groupby("week"), frame["(unfamiliar)"].mean()
    assert texts(page, ".figures b") == [
        "3,000",
        str(weeks.size().iloc[-2]),
        "4",
        f"{unfamiliar:.1%}",
    ]
    volume = page.locator(".volume")
    assert heights(volume, ".bars", 0) == pytest.approx(list(weeks.size()), abs=2)
    assert volume.locator(".partial").count() == 2

    totals = (
        frame.iloc[:, :-3].sum().rename({"(no label)": "No label"}).sort_values(ascending=False)
    )
    assert texts(page, ".ranking .name") == list(totals.index)
    assert texts(page, ".ranking .number a") == [f"{own:,}" for own in totals]
    queues = frame.groupby("queue")
    sizes = queues.size().sort_values(ascending=False)
    assert texts(page, ".split .name") == [name or "Not given" for name in sizes.index]
    assert texts(page, ".commonest > :first-child a") == [
        f"{own:.1%}" for own in queues.billing.mean()[sizes.index]
    ]

    before, last = (
        frame[frame.week.between("2024-01-22", "2024-02-26")],
        weeks.get_group("2024-03-04"),
    )
    (change,) = page.locator(".changes li").all()
    assert texts(change, "bdi, a") == [
        "outage",
        f"{before.outage.mean():.1%}",
        f"{last.outage.mean():.1%}",
    ]
    outage = page.locator(".multiples figure").first
    assert texts(outage, "figcaption") == ["\u25b2 outage"]
    assert heights(outage, ".line", 0.5) == pytest.approx(list(100 * weeks.outage.mean()), abs=0.3)
    assert heights(outage, ".bars", 0) == pytest.approx(list(weeks.outage.sum()), abs=1)

    assert page.locator("aside:visible").count() == 0
    outage.locator(".line a").nth(-2).click()
    panel = page.locator("aside:visible")
    assert f"{last.outage.sum()} of {len(last)} calls" in panel.text_content()
    assert len(ids := texts(panel, "cite")) == 3
    assert last.outage[ids].all()
    assert texts(panel, "blockquote > bdi")[0].startswith(f"this is call {ids[0][1:]} and my card")
    assert "1111" not in "".join(texts(page, "blockquote > bdi, .quote")).replace("call 1111", "")
    page.emulate_media(media="print")
    assert page.locator("aside:visible").count() == 0
    page.emulate_media(media="screen")
    panel.get_by_text("Close").click()
    assert page.locator("aside:visible").count() == 0


def test_growth_names_the_week_before_a_gap(opened):
    page = opened([call({"date": f"2024-03-{day:02}"}) for day in (4, 5, 19)], period="week")
    assert texts(page, ".figures > div")[1].endswith("\u221250% on 4 Mar to 10 Mar 2024")


def test_without_dates_there_is_no_trend_and_many_labels_and_values_are_folded(opened):
    text = f"{MARKUP} {'w' * 500}"
    results = [
        call({"agent": f"{n}{'a' * 99}"}, [f"{n % 300:03}{'l' * 99}"], id=MARKUP, texts=[text])
        for n in range(2000)
    ]
    page = opened(results, by="agent")
    assert page.locator(".plot, .changes").count() == 0
    assert texts(page, "summary") == ["280 more labels", "188 more values"]
    assert "also have 1,800 other values" in page.locator(".split").text_content()
    assert texts(page, "td.quote")[0].startswith(MARKUP)
