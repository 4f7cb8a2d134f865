"""What a visitor does on the page."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def add_photos(page, files, total=None):
    page.locator("#photos input[type=file]").set_input_files(files)
    expect(page.locator("#tray img")).to_have_count(total or len(files))


def type_name(page, name):
    page.get_by_label("Name", exact=True).fill(name)


def teach(page, name, files):
    add_photos(page, files)
    type_name(page, name)
    page.click("#teach")
    expect(page.locator("#progress .success")).to_contain_text(f"Taught {name} from")


def try_photos(page, files):
    page.locator("#photo input[type=file]").set_input_files(files)


def press(page, label, within=None):
    (page.locator(within) if within else page).get_by_role("button", name=label, exact=True).first.click()


def confirm(page, label, within=None):
    press(page, label, within)
    page.locator(".armed:visible").click()


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()


def download(page, label):
    with page.expect_download() as started:
        press(page, label)
    return started.value.path()


def on_map(page, trace, field="hovertext", plot="#map"):
    script = "([plot, name, field]) => document.querySelector(plot).data.find(t => t.name === name)?.[field] ?? []"
    return page.evaluate(script, [f"{plot} .js-plotly-plot", trace, field])


def verdict(page):
    return expect(page.locator("#answer .verdict"))
