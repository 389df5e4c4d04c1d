import pytest
from playwright.sync_api import expect

from egcf.shop.model_file import ModelFile

pytestmark = pytest.mark.slow
MARKUP = '<script>window.ran = true</script> <img src="x" onerror="window.ran = true">'


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page(browser, server, model, path, width):
    url = server(EGCF_API_KEY="key").url
    page, faults, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    expect.set_options(timeout=30_000)
    listed = page.locator(".ranked > li > div > .line .name")

    def find(text, name):
        page.get_by_role("searchbox").fill(text)
        page.get_by_role("button", name=name).click()

    def view(name):
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("navigation").get_by_text(name).click()
        expect(page.locator("[aria-current]")).to_have_text(name)

    page.goto(url)
    for key in ("wrong", "key"):
        page.get_by_label("EGCF_API_KEY").fill(key)
        page.get_by_role("button", name="Open").click()
        expect(page.get_by_text("That is not the key.")).to_be_visible(visible=key == "wrong")

    find("r-002", "customer-002")
    expected = model.recommend("customer-002")
    expect(listed).to_have_text(list(expected.title))
    page.get_by_text("Why?").first.click()
    expect(page.locator(".why").first).to_contain_text(f"Score{expected.score[0]:.2f}")
    find("a/", "a/b")
    expect(page.locator(".text").first).to_have_text("Solid. <script>window.ran = true</script>")

    view("Items")
    find("compact tent", "Compact Tent")
    expect(listed).to_have_text(list(model.similar("item-026").title))

    view("New visitor")
    popular = list(model.recommend("stranger").title)
    expect(listed).to_have_text(popular)
    find("compact tent", "Compact Tent")
    page.get_by_label("4 ★").check()
    page.get_by_label("Your review").fill(MARKUP)
    page.get_by_role("button", name="Add review").click()
    expect(page.locator(".text")).to_have_text(MARKUP)
    review = {"item_id": "item-026", "text": MARKUP, "rating": 4, "timestamp": 1.8e9}
    expect(listed).to_have_text(list(model.recommend(history=[review]).title))
    page.get_by_role("button", name="Remove").click()
    expect(listed).to_have_text(popular)

    view("Model")
    expect(page.locator(".accuracy")).to_contain_text(f"{model.held_out['model']['ndcg']:.3f}")
    assert page.evaluate("window.ran") is None
    assert not faults
    assert all(request.startswith(url) for request in requests)
    assert not ModelFile(path).log.waiting("").rows
    page.close()
