import { element, find, forever, showPicture, tableRow } from "./page.js";

forever(15, async () => {
  const response = await fetch("/demo/picture");
  if (response.status === 200) showPicture(find("img"), await response.blob());
});

forever(250, async () => {
  const { tracks, processing_ms, latency_ms } = await (await fetch("/demo/figures")).json();
  find("#processing").textContent = `${processing_ms.toFixed(1)} ms`;
  find("#latency").textContent = `${latency_ms.toFixed(1)} ms`;
  const rows = tracks.sort((a, b) => a.name.localeCompare(b.name));
  find("#tracks").replaceChildren(...rows.map(({ name, state, error_mm }) => tableRow(name, element("span", state, state), `${error_mm.toFixed(1)} mm`)));
});
