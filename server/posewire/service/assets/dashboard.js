import { Posewire } from "/client/posewire.js";
import { element, find, forever, freshPen, showPicture, tableRow } from "./page.js";
import { Viewer } from "./viewer.js";

const HISTORY_S = 120;
const FRAME_MS = 33, SLOW_MS = 150;
const SERIES = [["p50", "#4fdc96"], ["p95", "#5ac8ff"], ["p99", "#ffc14d"]];
const STAGES = ["queue", "decode", "hands", "objects", "search", "encode"];

const cards = new Map(), viewer = new Viewer(find("#viewer canvas")), previewChoice = find("#preview-choice");
let token = sessionStorage.getItem("token") ?? "", selected = null, subscription = null;

const request = (path) => fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(4000) });
const grade = (ms) => (ms > SLOW_MS ? "bad" : ms > FRAME_MS ? "warn" : "good");
const show = (node, textContent, className = "") => Object.assign(node, { textContent, className });

function select(name) {
  subscription?.close();
  selected = name;
  viewer.reset();
  previewChoice.control.checked = false;
  for (const [other, { node }] of cards) node.classList.toggle("selected", other === name);
  show(find("#viewer-title"), name ? `Live view: ${name}` : "Live view");
  const onError = (error) => show(find("#viewer-title"), error.message);
  subscription = name && new Posewire(location.origin, { token }).subscribe(name, { onPoses: (poses) => viewer.show(poses), onError });
}

function plot(canvas, history) {
  const { pen, width, height, rem } = freshPen(canvas), left = 3.2 * rem, bottom = height - 1.2 * rem;
  const peak = Math.max(...history.flatMap((sample) => sample.latency_ms));
  const top = [10, 20, 50, 100, 200, 500, 1000].find((step) => step >= peak) ?? Math.ceil(peak);
  const y = (ms) => bottom - (ms / top) * (bottom - 0.6 * rem), span = Math.max(history.length - 1, 10);
  for (const ms of [0, top / 2, top]) {
    pen.fillStyle = "#263040";
    pen.fillRect(left, y(ms), width, 1);
    pen.fillStyle = "#8b99ab";
    pen.fillText(`${ms} ms`, 0, y(ms) + 0.25 * rem);
  }
  pen.fillText(`${span} s ago`, left, height - 2);
  SERIES.forEach(([label, color], series) => {
    Object.assign(pen, { strokeStyle: color, fillStyle: color, lineWidth: 2 });
    pen.beginPath();
    history.forEach((sample, i) => pen.lineTo(width - ((history.length - 1 - i) / span) * (width - left), y(sample.latency_ms[series])));
    pen.stroke();
    pen.fillText(label, width - (3 - series) * 2.2 * rem, height - 2);
  });
}

function showFeed(feed) {
  if (!cards.has(feed.name)) {
    const node = find("#feed-card").content.firstElementChild.cloneNode(true);
    node.onclick = node.onfocus = () => selected !== feed.name && select(feed.name);
    show(node.querySelector("h3"), feed.name);
    find("#feeds").insertBefore(node, [...cards].sort().find(([name]) => name > feed.name)?.[1].node ?? null);
    cards.set(feed.name, { node, history: [] });
  }
  const { node, history } = cards.get(feed.name), [rate, median, worst, dropped, viewers] = node.querySelectorAll("b");
  history.splice(0, history.push(feed) - HISTORY_S - 1);
  const earlier = history.at(-6) ?? history[0], share = (feed.dropped - earlier.dropped) / Math.max(1, feed.received - earlier.received);
  show(rate, feed.results_per_second.toFixed(0), feed.results_per_second ? "" : "bad");
  show(median, feed.latency_ms[0].toFixed(1));
  show(worst, feed.latency_ms[2].toFixed(1), grade(feed.latency_ms[2]));
  show(dropped, `${Math.max(0, 100 * share).toFixed(0)}%`, share > 0.05 ? "warn" : "");
  show(viewers, feed.subscribers);
  node.querySelector(".tracks").replaceChildren(...feed.tracks.map(({ kind, id, state }) => element("span", state, `${kind} ${id} ${state}`)));
}

function showStages(stages) {
  const longest = Math.max(1, ...Object.values(stages));
  find("#stages").replaceChildren(...STAGES.map((stage) => {
    const bar = element("div", "bar");
    bar.style.width = `${(100 * (stages[stage] ?? 0)) / longest}%`;
    return tableRow(stage, bar, stage in stages ? `${stages[stage].toFixed(2)} ms` : "–");
  }));
}

function showLibrary(objects) {
  viewer.objects = new Map(objects.map((info) => [info.name, info]));
  const describe = (o) => tableRow(o.name, [o.colored && "coloured", o.symmetric && "symmetric", o.found_in_color && "found in colour"].filter(Boolean).join(", "), `${o.size_m.map((m) => Math.round(1000 * m)).join(" × ")} mm`);
  find("#library").replaceChildren(...(objects.length ? objects.map(describe) : [tableRow("Empty", "posewire objects add MESH")]));
}

function showStatus({ ready, provider, feed_limit, feeds, objects }) {
  const worst = Math.max(0, ...feeds.map((feed) => feed.latency_ms[2]));
  show(find("#health"), ...(!ready ? ["Not ready", "warn"] : worst > SLOW_MS ? ["Overloaded", "bad"] : ["Healthy", "good"]));
  show(find("#feed-count"), `${feeds.length} of ${feed_limit}`);
  show(find("#rate"), feeds.reduce((sum, feed) => sum + feed.results_per_second, 0).toFixed(0));
  show(find("#worst"), feeds.length ? `${worst.toFixed(1)} ms` : "–", feeds.length ? grade(worst) : "");
  show(find("#provider"), provider?.toUpperCase() ?? "–");
  for (const [name, { node }] of cards) if (!feeds.some((feed) => feed.name === name)) node.remove(), cards.delete(name);
  find("#empty").hidden = feeds.length > 0;
  feeds.forEach(showFeed);
  if (!cards.has(selected)) select(feeds[0]?.name ?? null);
  const current = feeds.find((feed) => feed.name === selected);
  previewChoice.hidden = !current?.may_preview;
  showStages(current?.stage_ms ?? {});
  showLibrary(objects);
  for (const { node, history } of cards.values()) plot(node.querySelector("canvas"), history);
}

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", (token = event.target.token.value.trim()));
};

forever(1000, async () => {
  const response = await request("/api/status");
  find("#sign-in").hidden = response.ok;
  find("main").style.opacity = response.ok ? 1 : 0.3;
  if (response.ok) return showStatus(await response.json());
  show(find("#health"), "Locked", "warn");
  show(find("#refusal"), token ? await response.text() : "", "warn");
}, () => {
  show(find("#health"), "Unreachable", "bad");
  find("main").style.opacity = 0.3; // old figures must not pass for live ones
});

forever(150, async () => {
  const image = find("#viewer img"), response = previewChoice.control.checked && (await request(`/api/preview?feed=${selected}`));
  if (response.ok) showPicture(image, await response.blob());
  image.hidden = !(response.ok && previewChoice.control.checked);
});
