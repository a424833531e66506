"""The dashboard in headless Chromium."""

import pytest

from tests.support.admin import pairs, semantic_hit
from tests.support.browser import CHROMIUM, chromium
from tests.support.proxy import PARAPHRASE, REWORDING, Q
from truehit.proxy.admin import admin_token, dashboard_link

expect = pytest.importorskip("playwright.async_api", reason="playwright is not installed").expect
expect.set_options(timeout=20_000)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
async def visit():
    """Opens a proxy's link. A script error, a breach of the page's policy or a request elsewhere fails the test."""
    problems = []
    async with chromium() as browser:

        async def open_page(proxy, *, token=None, **options):
            page = await browser.new_page(**options)
            page.on("pageerror", problems.append)
            page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
            page.on("request", lambda sent: sent.url.startswith(proxy.url) or problems.append(sent.url))
            await page.goto(dashboard_link(proxy.url, token or admin_token(proxy.proxy.settings)))
            return page

        yield open_page
    assert not problems


async def test_a_wrong_token_leads_to_the_sign_in_and_a_right_one_to_the_empty_states(start, provider, visit):
    token = "a token with ü & + in it"
    page = await visit(await start(admin_token=token), token="wrong")
    await expect(page.get_by_role("alert").first).to_have_text("That is not this proxy's token.")
    await page.get_by_label("Admin token").fill(token)
    await page.keyboard.press("Enter")
    await page.reload()
    for text in ("No requests in this range", "Nothing saved", "No semantic hits yet", "The cache is empty"):
        await expect(page.get_by_text(text)).to_be_visible()
    shown = await page.locator("main").inner_text()
    assert not any(word in shown for word in ("NaN", "undefined", "null"))
    assert "token" not in page.url
    assert not provider.calls


async def test_the_figures_and_marking_by_keyboard(start, visit):
    proxy = await start(audit_rate=1, prices={"gpt-5": {"input": 1000, "output": 5000}})
    await proxy.outcomes(Q, Q, Q, PARAPHRASE)
    await proxy.engine.auditor.aclose()
    page = await visit(proxy)
    await expect(page.locator("#saved strong")).to_have_text("$0.40")
    await expect(page.locator("#hit-rate strong")).to_have_text("75%")
    await expect(page.locator("#prefix-cache strong")).to_have_text("40%")
    await expect(page.locator(".legend")).to_have_text("Exact $0.40Semantic $0.20Judge and audit -$0.20")
    await page.get_by_role("button", name="Tokens").click()
    await expect(page.locator(".legend")).to_contain_text("Exact 240")
    await expect(page.locator("#pairs mark")).to_have_text(["can", "enable", "do", "turn on"])

    await page.get_by_role("button", name="To review").press("Enter")
    await expect(page.locator("#pairs .answers")).to_be_visible()
    await expect(page.locator("#pairs .answers dd")).to_have_text(["Answer 1", "Answer 2"])
    for key, rate in (("r", "0%"), ("w", "100%")):
        await page.keyboard.press("j")
        await page.keyboard.press(key)
        await expect(page.locator("#wrong-serves strong")).to_have_text(rate)
    await expect(page.locator("#wrong-serves")).to_contain_text("1 of 1 sample, judged by an operator")
    assert (await proxy.ask(PARAPHRASE)).reason == "refused-marked-wrong"


async def test_prompts_stay_text_and_fit_a_phone_in_the_dark(start, provider, visit):
    proxy = await start(shadow=True)
    provider.script.append({"text": MARKUP})
    question, options = f"What does {MARKUP} mean?", {"model": MARKUP + "x" * 150}
    await proxy.outcomes(question, question.rstrip("?"), headers={"x-truehit-namespace": MARKUP}, **options)
    page = await visit(proxy, viewport={"width": 360, "height": 700}, color_scheme="dark")
    await expect(page.locator("#saved")).to_contain_text("Would have saved120 tokens")
    await page.locator("#pairs .link").click()
    for place in ("#pairs .questions", "#pairs .answers", "#entries .question", "#models"):
        await expect(page.locator(place)).to_contain_text(MARKUP)
    assert await page.locator("main img, .row b").count() == 0
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    await expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")


async def test_trying_a_pair_searching_and_purging(proxy, visit):
    await semantic_hit(proxy, Q, REWORDING)
    await proxy.outcomes(*(f"What is {number} times 7?" for number in range(8)))
    page = await visit(proxy)
    await page.get_by_label("New question").press_sequentially("jw: How do I turn off dark mode?")
    await page.get_by_label("Cached question").fill(Q)
    await page.get_by_role("button", name="Ask the judge").click()
    await expect(page.locator("#verdict")).to_contain_text("Would refuse")
    assert await pairs(proxy, "labelled") == []

    entries = page.locator("#entries .row")
    await page.locator("#entries .more").click()
    await expect(entries).to_have_count(9)
    await page.get_by_role("searchbox").fill("DARK")
    await expect(entries).to_have_count(1)
    await page.get_by_role("button", name="Remove").click()
    await expect(page.get_by_text("No semantic hits yet")).to_be_visible()

    await page.get_by_role("button", name="Purge…").click()
    await page.get_by_label("Older than").fill("soon")
    await page.keyboard.press("Enter")
    await expect(page.locator("#purge [role=alert]")).to_contain_text("older_than")
    await page.get_by_label("Older than").clear()
    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_role("button", name="Purge everything").click()
    await expect(page.get_by_role("status")).to_have_text("Removed 8 entries.")
