// Fetches the page again, and replaces its live parts. Forms, and what is being read, are left in place.
"use strict";

const auto = document.querySelector("#auto input");
const stale = document.getElementById("stale");
const since = document.getElementById("since");
const all = (selector) => [...document.querySelectorAll(selector)];
let timer;
let shownAt = Date.now();

// Each refresh costs reads, so a page that nobody sees makes none.
const wanted = () => auto.checked && !document.hidden;

// Someone who has selected text is about to copy it.
function selecting() {
  const selection = getSelection();
  return !selection.isCollapsed && all("[data-live]").some((part) => selection.containsNode(part, true));
}

function schedule() {
  clearTimeout(timer);
  timer = setTimeout(refresh, Number(document.body.dataset.refreshMs));
}

async function refresh() {
  if (!wanted()) return;
  let warning = "";
  try {
    if (selecting()) since.textContent = " · held while text is selected";
    else await fetchAgain();
  } catch {
    warning = "The last refresh failed, so this page may be out of date. It keeps trying.";
  }
  if (stale.textContent !== warning) stale.textContent = warning; // A screen reader announces each change.
  schedule();
}

async function fetchAgain() {
  const response = await fetch(location.href, {
    headers: { "If-None-Match": document.body.dataset.version },
    signal: AbortSignal.timeout(35000),
  });
  if (response.status === 304) {
    since.textContent = " · no event since";
    if (!selecting()) advanceClocks();
    return;
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status >= 500 || !fresh.getElementById("view")) throw new Error(response.statusText);
  if (wanted() && !selecting()) show(fresh);
}

// It goes by the server's clock, and writes ages as the server does.
function advanceClocks() {
  const now = Date.parse(document.querySelector("#updated time").dateTime) + Date.now() - shownAt;
  for (const time of all("time.ago, time.elapsed")) {
    const s = Math.max(0, Math.floor((now - Date.parse(time.dateTime)) / 1000));
    const [m, h, d] = [60, 3600, 86400].map((unit) => Math.floor(s / unit));
    const two = (n) => String(n % 60).padStart(2, "0");
    const ago = time.classList.contains("ago");
    const minutes = ago ? `${m}m` : `${m}m ${two(s)}s`;
    const age = d ? `${d}d ${h % 24}h` : h ? `${h}h ${two(m)}m` : m ? minutes : `${s}s`;
    time.textContent = ago ? `${age} ago` : age;
  }
}

// A row is known by its card and its key, since it can be in two cards.
const nameOf = (element) => `${element.closest("[id]").id} ${element.dataset.key ?? ""}`;
const landmarks = () => all("#view [data-key], #view .card > header");

// Returns a function that scrolls so that what is now on the screen is there again. Rows that have moved within their
// list do not count, so it follows most of them, and not the first.
function holdView() {
  const top = (element) => element.getBoundingClientRect().top;
  const seen = new Map(landmarks().filter((e) => top(e) >= 0 && top(e) < innerHeight).map((e) => [nameOf(e), top(e)]));
  const before = scrollY;
  return () => {
    scrollTo(scrollX, before);
    const shifts = landmarks().filter((e) => seen.has(nameOf(e))).map((e) => top(e) - seen.get(nameOf(e)));
    shifts.sort((a, b) => a - b);
    if (before > 0 && shifts.length) scrollBy(0, shifts[shifts.length >> 1]);
  };
}

function show(fresh) {
  const restoreView = holdView();
  const focused = document.activeElement;
  const twins = () => [...document.links].filter((link) => link.href === focused.href);
  const place = twins().indexOf(focused);
  for (const fold of all("#view details[open]")) fresh.getElementById(fold.id)?.setAttribute("open", "");
  for (const part of all("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!part.isEqualNode(next)) part.replaceChildren(...next.childNodes);
  }
  if (!focused.isConnected) (twins()[place] ?? twins()[0])?.focus({ preventScroll: true });
  since.textContent = "";
  restoreView();
  document.title = fresh.title;
  document.body.dataset.version = fresh.body.dataset.version;
  shownAt = Date.now();
}

// After Back, a browser shows what was typed for the next search, above the results of this one.
addEventListener("pageshow", () => {
  for (const form of document.forms) form.reset();
  auto.checked = sessionStorage.getItem("auto-refresh") !== "off";
});
auto.addEventListener("change", () => {
  sessionStorage.setItem("auto-refresh", auto.checked ? "on" : "off");
  refresh();
});
document.addEventListener("visibilitychange", refresh);
document.getElementById("auto").hidden = false;
if (matchMedia("(max-width: 44rem)").matches) for (const fold of all(".fold")) fold.open = false;
schedule();
