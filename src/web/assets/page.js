// Every page works without this. It keeps live pages fresh, adds keys, and shows that an action is under way.
"use strict";

const REFRESH_MS = 2000;
const main = document.querySelector("main");
let rendered = main.hasAttribute("data-live") && main.innerHTML;

// The cookie holds the token now, so it need not stay in sight or in the history.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);

async function refresh() {
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const isInUse = main.ariaBusy || !getSelection().isCollapsed;
  if (fresh.innerHTML === rendered || isInUse) return;
  rendered = fresh.innerHTML;
  const focused = document.activeElement.id;
  const wasOpen = [...main.querySelectorAll("aside details")].map((details) => details.open);
  main.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
  main.replaceChildren(...fresh.childNodes);
  main.querySelectorAll("aside details").forEach((details, index) => (details.open = wasOpen[index]));
  document.getElementById(focused)?.focus({ preventScroll: true });
}

async function keepFresh() {
  while (main.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden) continue;
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
}
keepFresh();

// j and k move through the rows of a list or the files of a diff, and / goes to the search.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  const stops = [...main.querySelectorAll(".row, .file > summary, .finding")];
  const here = stops.findIndex((stop) => stop.contains(document.activeElement));
  const next = { j: stops[here + 1], k: stops[here - 1], "/": main.querySelector("[type=search]") }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});

// An approval may run the tests again, which takes a while.
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  main.ariaBusy = "true";
  main.querySelectorAll("form[method=post] button").forEach((button) => (button.disabled = true));
  event.target.querySelector("button").textContent = "Working…";
});
addEventListener("pageshow", (event) => event.persisted && location.reload());
