import { Posewire } from "/client/posewire.js";
import { element, find, forever, freshPen, show, showPicture, tableRow, watchdog } from "./page.js";
import { Viewer } from "./viewer.js";

const HISTORY_S = 120;
const FRAME_MS = 33, SLOW_MS = 150;
const DROP_WINDOW_MS = 5500, SOME_DROPPED = 0.05, MANY_DROPPED = 0.2; // the last as in the Prometheus alert
const POLL_MS = 1000, STATUS_LIFETIME_MS = 2500, PREVIEW_LIFETIME_MS = 1500;
const SERIES = [["p50", "#4fdc96"], ["p95", "#5ac8ff"], ["p99", "#ffc14d"]];
const STAGES = ["queue", "decode", "hands", "objects", "search", "encode"];

const cards = new Map(), viewer = new Viewer(find("#viewer canvas")), previewChoice = find("#preview-choice"), preview = find("#viewer img");
let token = "", client = new Posewire(), tokenFault = "", selected = null, subscription = null, latest = null, outage = "Connecting";

const request = (path) => fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(4000) });
const grade = (ms) => (ms > SLOW_MS ? "bad" : ms > FRAME_MS ? "warn" : "good");
const isFlowing = (feed) => !feed.stalled && feed.results_per_second > 0;

/** A malformed token is never kept: it would make every request fail before it was sent. */
function signIn(text) {
  try {
    client = new Posewire(location.origin, { token: text });
    [token, tokenFault] = [text.trim(), ""];
  } catch (error) {
    [client, token, tokenFault] = [new Posewire(), "", error.message];
  }
  sessionStorage.setItem("token", token);
  show(find("#refusal"), tokenFault, "warn");
  select(null);
}

function select(name) {
  subscription?.close();
  [selected, latest] = [name, null];
  viewer.reset();
  previewChoice.control.checked = false;
  for (const [other, { node }] of cards) node.classList.toggle("selected", other === name);
  show(find("#viewer-title"), name ? `Live view: ${name}` : "Live view");
  const onPoses = (poses) => ((latest = poses), viewer.show(poses), showViewState());
  const onError = (error) => (show(find("#viewer-title"), error.message), showViewState());
  subscription = name && client.subscribe(name, { onPoses, onError, detail: { searches: true } });
  showViewState();
}

function feedOutage() {
  if (outage) return outage;
  if (!cards.has(selected)) return "No feed is being published";
  return cards.get(selected).history.at(-1).stalled ? "This feed has stalled" : "";
}

const wantsPreview = () => previewChoice.control.checked && !feedOutage();

function showViewState() {
  viewer.setOutage(feedOutage() || (subscription.closed ? "The server refused the live view" : subscription.live ? "" : "Waiting for results"));
  if (!wantsPreview()) preview.hidden = true;
}

function plot(canvas, history) {
  const { pen, width, height, rem } = freshPen(canvas), left = 3.2 * rem, bottom = height - 1.2 * rem;
  const peak = Math.max(...history.flatMap((sample) => sample.latency_ms));
  const top = [10, 20, 50, 100, 200, 500, 1000].find((step) => step >= peak) ?? Math.ceil(peak);
  const age = (sample) => (history.at(-1).atMs - sample.atMs) / 1000, span = Math.max(Math.ceil(age(history[0])), 10);
  const x = (sample) => width - (age(sample) / span) * (width - left), y = (ms) => bottom - (ms / top) * (bottom - 0.6 * rem);
  const flowing = history.filter(isFlowing);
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
    // A time without results is a gap, and not a latency of zero.
    flowing.forEach((sample, i) => pen[sample.atMs - flowing[i - 1]?.atMs < 2 * POLL_MS ? "lineTo" : "moveTo"](x(sample), y(sample.latency_ms[series])));
    pen.stroke();
    pen.fillText(label, width - (3 - series) * 2.2 * rem, height - 2);
  });
}

/** The share of the camera's recent frames that were not tracked, or null if it gave none. */
function droppedShare(history) {
  const latest = history.at(-1), earlier = history.find(({ atMs }) => latest.atMs - atMs < DROP_WINDOW_MS);
  const captured = latest.received + latest.unsent - earlier.received - earlier.unsent;
  return captured > 0 ? Math.min(1, (latest.dropped - earlier.dropped) / captured) : null;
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
  const atMs = performance.now(), recounted = ["received", "dropped", "unsent"].some((count) => feed[count] < history.at(-1)?.[count]);
  while (history.length && (recounted || atMs - history[0].atMs > 1000 * HISTORY_S)) history.shift();
  history.push({ ...feed, atMs });
  const share = droppedShare(history), flowing = isFlowing(feed);
  node.classList.toggle("stalled", feed.stalled);
  show(rate, flowing ? feed.results_per_second.toFixed(feed.results_per_second < 1 ? 1 : 0) : "0", flowing ? "" : "bad");
  show(median, flowing ? feed.latency_ms[0].toFixed(1) : "–");
  show(worst, ...(flowing ? [feed.latency_ms[2].toFixed(1), grade(feed.latency_ms[2])] : ["–"]));
  show(dropped, share === null ? "–" : `${(100 * share).toFixed(0)}%`, share > SOME_DROPPED ? "warn" : "");
  show(viewers, feed.subscribers);
  const tracks = feed.tracks.map(({ kind, id, state }) => element("span", state, `${kind} ${id} ${state}`));
  node.querySelector(".tracks").replaceChildren(...(feed.stalled ? [element("span", "bad", `Stalled: no result for ${feed.silent_s.toFixed(0)} s`)] : tracks));
  node.querySelector(".notices").replaceChildren(...feed.notices.map((notice) => element("li", "", notice)));
}

function showStages(stages) {
  const longest = Math.max(1, ...Object.values(stages));
  find("#stages").replaceChildren(...STAGES.map((stage) => {
    const bar = element("div", "bar");
    bar.style.width = `${(100 * (stages[stage] ?? 0)) / longest}%`;
    return tableRow(stage, bar, stage in stages ? `${stages[stage].toFixed(2)} ms` : "–");
  }));
}

/** The objects that are not found, the likeliest first, and those whose mesh has the wrong size. */
function showSearches(poses) {
  const troubled = (poses?.searches ?? []).filter(({ reason }) => reason).sort((a, b) => b.probability - a.probability);
  const ago = (ns) => (ns === undefined ? "" : `sought ${Math.max(0, Number(poses.capture_time_ns - ns) / 1e9).toFixed(0)} s ago`);
  const figures = ({ found, probability, sought_ns }) => (found ? "found" : `${Math.round(100 * probability)}%, ${ago(sought_ns)}`.replace(/, $/, ""));
  find("#searches").hidden = !troubled.length;
  find("#searches table").replaceChildren(...troubled.map((status) => tableRow(status.name, status.reason, figures(status))));
}

function showLibrary(objects) {
  viewer.objects = new Map(objects.map((info) => [info.name, info]));
  const describe = (o) => tableRow(o.name, [o.colored && "coloured", o.symmetric && "symmetric", o.found_in_color && "found in colour"].filter(Boolean).join(", "), `${o.size_m.map((m) => Math.round(1000 * m)).join(" × ")} mm`);
  find("#library").replaceChildren(...(objects.length ? objects.map(describe) : [tableRow("Empty", "posewire objects add MESH")]));
}

function health(ready, feeds, worst) {
  const stalled = feeds.filter((feed) => feed.stalled).length;
  if (!ready) return ["Not ready", "warn"];
  if (stalled) return [`${stalled} ${stalled > 1 ? "feeds" : "feed"} stalled`, "bad"];
  if (worst > SLOW_MS) return ["Overloaded", "bad"];
  if ([...cards.values()].some(({ history }) => droppedShare(history) > MANY_DROPPED)) return ["Dropping frames", "warn"];
  return ["Healthy", "good"];
}

function showStatus({ ready, provider, feed_limit, feeds, objects }) {
  outage = "";
  find("main").classList.remove("stale");
  for (const [name, { node }] of cards) if (!feeds.some((feed) => feed.name === name)) node.remove(), cards.delete(name);
  find("#empty").hidden = feeds.length > 0;
  feeds.forEach(showFeed);
  const flowing = feeds.filter(isFlowing), worst = Math.max(0, ...flowing.map((feed) => feed.latency_ms[2]));
  show(find("#health"), ...health(ready, feeds, worst));
  show(find("#feed-count"), `${feeds.length} of ${feed_limit}`);
  show(find("#rate"), flowing.reduce((sum, feed) => sum + feed.results_per_second, 0).toFixed(0));
  show(find("#worst"), ...(flowing.length ? [`${worst.toFixed(1)} ms`, grade(worst)] : ["–"]));
  show(find("#provider"), provider?.toUpperCase() ?? "–");
  if (!cards.has(selected)) select(feeds[0]?.name ?? null);
  const current = feeds.find((feed) => feed.name === selected);
  previewChoice.hidden = !current?.may_preview;
  showViewState();
  showStages(flowing.includes(current) ? current.stage_ms : {});
  showSearches(flowing.includes(current) ? latest : null);
  showLibrary(objects);
  for (const { node, history } of cards.values()) plot(node.querySelector("canvas"), history);
}

/** Old figures must not pass for live ones. */
function showOutage(word, className, sentence) {
  outage = sentence;
  find("main").classList.add("stale");
  find("#empty").hidden = true;
  for (const figure of document.querySelectorAll("header b, .feed b")) show(figure, "–");
  for (const list of document.querySelectorAll(".feed .tracks, .feed .notices")) list.replaceChildren();
  show(find("#health"), word, className);
  showStages({});
  showSearches(null);
  showViewState();
}

const showUnreachable = () => showOutage("Unreachable", "bad", "The server is not answering");
const statusCame = watchdog(STATUS_LIFETIME_MS, showUnreachable), previewCame = watchdog(PREVIEW_LIFETIME_MS, () => (preview.hidden = true));

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(event.target.token.value);
};
previewChoice.control.onchange = showViewState;
signIn(sessionStorage.getItem("token") ?? "");

forever(POLL_MS, async () => {
  const sent = token, response = await request("/api/status"), text = await response.text();
  if (!response.ok && ![401, 403].includes(response.status)) return showUnreachable(); // a proxy, speaking for a dead server
  statusCame();
  find("#sign-in").hidden = response.ok;
  if (response.ok) return showStatus(JSON.parse(text));
  showOutage("Locked", "warn", "Sign in to see the feeds");
  if (sent === token) show(find("#refusal"), token ? text : tokenFault, "warn");
}, showUnreachable);

forever(150, async () => {
  if (!wantsPreview()) return;
  const name = selected, response = await request(`/api/preview?feed=${name}`), picture = await response.blob();
  preview.hidden = !(response.ok && name === selected && wantsPreview());
  if (!preview.hidden) showPicture(preview, picture), previewCame();
}, () => (preview.hidden = true));
