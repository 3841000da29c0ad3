"""The dashboard and the demo page, in Chromium."""

import re
import subprocess
import sys

import numpy as np
from pages import CLIENT, MALFORMED_TOKENS, frozen
from playwright.sync_api import expect

from posewire.synthetic import shapes
from posewire.synthetic.export import ply_bytes
from support import running, stamped, streaming


def test_the_dashboard_shows_feeds_offline_with_names_as_text(page, start_server, meshes, messages, tmp_path):
    server, name, urls = start_server("--previews"), "<img src=x onerror=alert(1)>", []
    page.on("request", lambda request: urls.append(request.url))
    with (
        server.client() as client,
        streaming(client, "desk", messages),
        streaming(client, "bench", messages, max_hands=0),
    ):
        client.add_object(name, "box.ply", (meshes / "box.ply").read_bytes(), units="m")
        page.goto(server.url)
        expect(page.locator(".feed h3")).to_have_text(["bench", "desk"])
        page.locator(".feed").nth(1).click()
        expect(page.locator("#viewer canvas")).to_have_attribute("data-shapes", "2")
        expect(page.locator("#library td").first).to_have_text(name)
        expect(page.locator("#provider")).to_have_text(re.compile("CPU|CUDA"))
        assert not [url for url in urls if "preview" in url]
        page.get_by_label("Show the camera").check()
        expect(page.locator("#viewer img")).to_have_js_property("naturalWidth", 480)
        page.screenshot(path=tmp_path / "dashboard.png")
        assert all(url.startswith((server.url, "blob:", "data:")) for url in urls)
        with frozen(server.process):
            expect_no_figures(page)
            page.screenshot(path=tmp_path / "dashboard-hung.png")
        expect(page.locator("#viewer canvas")).to_have_attribute("data-shapes", "2")
        expect(page.locator("#viewer img")).to_be_visible()
        expect(page.locator("main")).to_have_css("opacity", "1")
    server.kill()
    expect_no_figures(page)


def test_the_dashboard_says_why_an_object_is_not_found(page, start_server, messages, tmp_path):
    server, name = start_server(), "<b>ball</b>"
    ball = ply_bytes(shapes.painted(shapes.blob(np.random.default_rng(0), (0.1, 0.1, 0.1)), (250, 20, 240)))
    with server.client() as client, streaming(client, "desk", messages, max_hands=0):
        client.add_object(name, "ball.ply", ball, units="m")
        page.goto(server.url)
        expect(page.locator("#searches td")).to_have_text(
            [name, re.compile(r"\w+ \w+"), re.compile(r"\d%, sought \d+ s ago")]
        )
        page.screenshot(path=tmp_path / "dashboard-searches.png")


def expect_no_figures(page):
    expect(page.locator("header b")).to_have_text(["Unreachable", "–", "–", "–", "–"])
    expect(page.locator("#viewer canvas")).to_have_attribute("data-caption", "The server is not answering")
    expect(page.locator("#viewer canvas")).to_have_attribute("data-shapes", "0")
    expect(page.locator("#viewer img")).to_be_hidden()
    expect(page.locator(".tracks span")).to_have_count(0)
    assert set(page.locator(".feed b, #stages td:last-child").all_text_contents()) == {"–"}


def test_the_dashboard_shows_notices_and_a_stalled_feed(page, start_server, messages, tmp_path):
    server, name = start_server("--previews"), "<b>mug</b>"
    page.goto(server.url)
    with server.client() as client, client.publish("desk", objects=[name]) as publisher:

        def publish_until(locator):
            for message in messages * 30:
                publisher.track(stamped(message))
                if locator.is_visible():
                    return
            raise AssertionError(f"{locator} never showed")

        publish_until(page.locator(".feed .notices li", has_text=name))
        page.get_by_label("Show the camera").check()
        publish_until(page.locator("#viewer:has(canvas[data-shapes='1']) img"))
        page.screenshot(path=tmp_path / "dashboard-notice.png")
        expect(page.locator("#health")).to_have_text("1 feed stalled")
        expect(page.locator(".tracks span")).to_have_text([re.compile(r"Stalled: no result for \d+ s")])
        expect(page.locator("#viewer canvas")).to_have_attribute("data-caption", "This feed has stalled")
        expect(page.locator("#viewer canvas")).to_have_attribute("data-shapes", "0")
        expect(page.locator("#viewer img")).to_be_hidden()
        assert page.locator(".feed b").all_text_contents()[:3] == ["0", "–", "–"]
        page.screenshot(path=tmp_path / "dashboard-stalled.png")
        publish_until(page.locator(".feed:not(.stalled) .tracked"))


def test_the_live_view_gives_the_error_where_it_is_stated(page, server):
    page.goto(server.url + "/healthz")
    page.evaluate(CLIENT)
    labels = page.evaluate("""async () => {
      const { Viewer } = await import("/assets/viewer.js"), viewer = new Viewer(document.createElement("canvas"));
      const can = { name: "can", position: [0, 0, 1], rotation: [0, 0, 0, 1] };
      const hands = [{ side: "SIDE_LEFT", joints: Array(63).fill(0), error_m: 0.012 }];
      viewer.show(decode("Poses", encode("Poses", { hands, objects: [can, { ...can, error_m: 0.0032 }] })));
      return viewer.shapes.map(({ label }) => label);
    }""")
    assert labels == ["can", "can ±3 mm", "left ±12 mm"]


def test_the_dashboard_counts_frames_that_were_never_sent(page, server, tmp_path):
    page.goto(server.url)
    page.evaluate(CLIENT)
    page.evaluate("""() => {
      const stream = client.publish("lossy", { no_objects: true, max_hands: 0 });
      setInterval(() => {
        if (!stream.ready || stream.inFlight.length) return;
        stream.drop(3);
        stream.send(blankFrame(nanoseconds()));
      }, 50);
    }""")
    expect(page.locator(".feed", has_text="lossy").locator("b").nth(3)).to_have_text("75%")
    expect(page.locator("#health")).to_have_text("Dropping frames")
    page.screenshot(path=tmp_path / "dashboard-dropping.png")


def test_the_dashboard_asks_for_a_token_and_survives_a_malformed_one(page, locked_server, credentials, tmp_path):
    page.goto(locked_server.url)
    expect(page.locator("#health")).to_have_text("Locked")
    for token in MALFORMED_TOKENS:
        page.get_by_label("Token").fill(token)
        page.get_by_role("button").click()
        expect(page.locator("#refusal")).to_contain_text("copy it again")
        assert "cret" not in page.locator("body").inner_text() + page.evaluate("JSON.stringify(sessionStorage)")
    page.screenshot(path=tmp_path / "dashboard-token.png")
    page.evaluate("(token) => sessionStorage.setItem('token', token)", MALFORMED_TOKENS[0])
    page.reload()
    expect(page.locator("#health")).to_have_text("Locked")
    page.get_by_label("Token").fill((credentials / "monitor.token").read_text())
    page.get_by_role("button").click()
    expect(page.locator("#health")).to_have_text("Healthy")


# The demo, whose frames stop while the file that is its last argument exists.
PAUSABLE_DEMO = """
import os, sys, time
from posewire.cli import demo_stage, main
flag, score = sys.argv.pop(), demo_stage._score
def pausing(*arguments):
    score(*arguments)
    while os.path.exists(flag):
        time.sleep(0.05)
demo_stage._score = pausing
main.main()
"""


def test_the_demo_shows_small_errors_and_says_when_it_has_stopped(page, tmp_path):
    def expect_stopped(state):
        expect(page.locator("header b")).to_have_text([state, "–", "–"])
        expect(page.locator("#tracks tr")).to_have_count(0)
        expect(page.locator("img")).to_have_css("opacity", "0.3")

    pause = tmp_path / "pause"
    command = [sys.executable, "-c", PAUSABLE_DEMO, "demo", "--no-browser", pause]
    with running(*command, stdout=subprocess.PIPE, text=True) as demo:
        page.goto(re.search(r"http://\S+/demo", demo.stdout.readline())[0])
        expect(page.locator("#tracks .tracked")).to_have_count(4)
        expect(page.locator("img")).to_have_js_property("naturalWidth", 640)
        page.screenshot(path=tmp_path / "demo-live.png")
        with frozen(demo):
            expect_stopped("The server has stopped")
        expect(page.locator("#state")).to_have_text("Live")
        pause.touch()
        expect_stopped("Frames have stopped")
        page.screenshot(path=tmp_path / "demo-stopped.png")
        demo.terminate()
        errors = re.findall(r"mean error ([\d.]+) mm", demo.stdout.read())
        assert len(errors) == 4 and max(map(float, errors)) < 10 and demo.wait(10) == 0
    expect_stopped("The server has stopped")
