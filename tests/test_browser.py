"""The pages and the web client, in Chromium."""

import functools
import http.server
import re
import subprocess
import sys
import threading

import cv2
import pytest
from playwright.sync_api import expect, sync_playwright

from support import ROOT, first, program, running, streaming

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory, shots):
    camera = tmp_path_factory.mktemp("camera") / "hand.mjpeg"
    camera.write_bytes(
        b"".join(cv2.imencode(".jpg", shot.frame.color.pixels[..., ::-1])[1].tobytes() for shot in shots)
    )
    flags = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(ignore_https_errors=True, viewport={"width": 1600, "height": 900}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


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
    server.kill()
    expect(page.locator("#health")).to_have_text("Unreachable")


def test_the_dashboard_asks_for_a_token(page, locked_server, credentials):
    page.goto(locked_server.url)
    expect(page.locator("#health")).to_have_text("Locked")
    page.get_by_label("Token").fill((credentials / "monitor.token").read_text())
    page.get_by_role("button").click()
    expect(page.locator("#health")).to_have_text("Healthy")


def test_a_webcam_is_published_and_survives_a_restart(page, start_server):
    server = start_server()
    page.goto(server.url + "/client/webcam.html")
    page.get_by_role("button").click()
    expect(page.locator("#status")).to_contain_text("Hands: 1")
    server.kill()
    with start_server(like=server).client() as client:
        poses = first(client.subscribe("webcam"), lambda poses: poses.hands)
    assert poses.hands[0].side == "right" and 0 < poses.latency_s < 2


SUBSCRIBE = """async ([url]) => {
  const { Posewire, predict } = await import("/posewire.js");
  return new Promise((resolve) => {
    const onPoses = (poses) => poses.latency_s &&
      resolve([poses.hands[0], predict(poses, performance.now() + 1000).hands[0].joints]);
    new Posewire(url).subscribe("web", { onPoses, detail: { openxr_joints: true } });
    setTimeout(() => resolve(null), 3000);
  });
}"""


def test_a_page_from_another_origin_connects_only_if_allowed(page, server, start_server, messages):
    site = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=ROOT / "clients/web")
    )
    threading.Thread(target=site.serve_forever, daemon=True).start()
    page.goto(origin := f"http://127.0.0.1:{site.server_port}")
    answers = []
    for target in (server, start_server("--allow-origin", origin)):
        with target.client() as client, streaming(client, "web", messages):
            answers.append(page.evaluate(SUBSCRIBE, [target.url]))
    site.shutdown()
    assert answers[0] is None
    hand, predicted = answers[1]
    assert (hand["side"], len(hand["joints"]), len(hand["openxr"]["radii"]), len(hand["inferred"])) == (
        "SIDE_RIGHT",
        63,
        26,
        21,
    )
    assert predicted == pytest.approx([x + 0.1 * v for x, v in zip(hand["joints"], hand["velocities"])])


def test_the_demo_shows_poses_and_small_errors(page):
    with running(sys.executable, "-m", "posewire", "demo", "--no-browser", stdout=subprocess.PIPE, text=True) as demo:
        page.goto(re.search(r"http://\S+/demo", demo.stdout.readline())[0])
        expect(page.locator("#tracks .tracked")).to_have_count(4)
        expect(page.locator("img")).to_have_js_property("naturalWidth", 640)
        demo.terminate()
        errors = re.findall(r"mean error ([\d.]+) mm", demo.stdout.read())
        assert len(errors) == 4 and max(map(float, errors)) < 10 and demo.wait(10) == 0
