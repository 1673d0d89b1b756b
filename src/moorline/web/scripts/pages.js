// Loads pages and fragments, and keeps them up to date for as long as they are in view.
//   data-load  fill me with this fragment when I near the screen or, with data-live, at once and then repeatedly
//   data-tail  replace me with this fragment at every refresh, which is how a log grows

const MIN_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 10000;
const PAUSE_PER_WORK = 12; // A large project is refreshed less often, so that an open page costs little.

// This counts visits and actions. A refresh that overlaps one may be out of date, and is dropped.
let epoch = 0;
let visits = 0;
let shownAddress = "";
const lastHtml = new WeakMap();
const started = new WeakSet();

// Shows a page. With `again` it is the current one, which keeps its place in the history and its scrolling.
async function visit(address, { again = false } = {}) {
  const number = ++visits;
  epoch++;
  document.body.ariaBusy = "true";
  try {
    const response = await ask(address);
    const html = await response.text();
    if (number !== visits) return;
    epoch++;
    keepAllForms();
    history[again || response.url === location.href ? "replaceState" : "pushState"](null, "", response.url);
    const isSamePage = again && response.url === shownAddress && !isSignedOut();
    setSignedOut(false);
    if (isSamePage) morphChildren(app, parsed(html), true);
    else showPage(parsed(html));
    shownAddress = response.url;
    lastHtml.set(app, html);
    wake();
  } catch (error) {
    toast(error.message, true);
  } finally {
    if (number === visits) document.body.ariaBusy = null;
  }
}

function showPage(page) {
  const filter = document.activeElement.closest(".filters") && document.activeElement.name;
  // The counts in the menu stay until their new values arrive.
  for (const old of all(".side [data-load]"))
    page.querySelector(`.side [data-load="${old.dataset.load}"]`)?.append(...old.childNodes);
  app.replaceChildren(page);
  scrollTo(0, 0);
  const focus = (filter && app.querySelector(`[name=${filter}]`)) || app.querySelector("main");
  focus.focus({ preventScroll: true });
}

const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => load(target)),
  { rootMargin: "800px" },
);

// Starts whatever is new in the page.
function wake() {
  document.title = `${app.querySelector("h1").textContent} · Moorline`;
  restoreForms();
  for (const element of all("[data-load]").filter((each) => !started.has(each))) {
    started.add(element);
    if ("live" in element.dataset) load(element);
    else nearScreen.observe(element);
  }
}

// A button that moved between press and release would lose the click, so updates wait for the release.
let pointerReleased;
addEventListener("pointerdown", (event) => {
  if (event.button || event.target.closest?.("select")) return; // A native menu keeps the release to itself.
  pointerReleased = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"])
      addEventListener(type, () => setTimeout(resolve), { once: true });
  });
});

async function fetchUpdate(address) {
  const html = await (await ask(address)).text();
  await pointerReleased;
  return html;
}

const awaitingRetry = new WeakSet();

async function load(element, { force = false } = {}) {
  nearScreen.unobserve(element);
  awaitingRetry.delete(element);
  const began = epoch;
  let html;
  try {
    html = await fetchUpdate(element.dataset.load);
  } catch (error) {
    if (!error.notice) return void awaitingRetry.add(element);
    const card = element.closest("[data-settles]");
    if (card && error.status < 500) return began === epoch && withdraw(card, error.notice);
    html = error.notice;
  }
  const isFirst = !lastHtml.has(element);
  const isOutdated = began !== epoch && !isFirst && !force;
  if (!element.isConnected || isOutdated || (html === lastHtml.get(element) && !force)) return;
  lastHtml.set(element, html);
  keepingLogAtEnd(element, () => morphChildren(element, parsed(html), force));
  wake();
  if (isFirst) focusFirstCard();
}

function keepingLogAtEnd(element, change) {
  const log = element.closest(".log");
  const isAtEnd = log && log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  change();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

async function extend(tail) {
  const html = await fetchUpdate(tail.dataset.tail);
  if (tail.isConnected) keepingLogAtEnd(tail, () => tail.replaceWith(parsed(html)));
}

async function refreshPage() {
  const began = epoch;
  const html = await fetchUpdate(shownAddress);
  if (began !== epoch || document.body.ariaBusy || isSignedOut() || html === lastHtml.get(app)) return;
  lastHtml.set(app, html);
  morphChildren(app, parsed(html), false);
  wake();
}

// Of the cards, only the one that the keys would decide is checked. A click on another is checked by the server.
async function refreshFragments() {
  const focused = document.activeElement.closest("[data-settles]:not(.settled)")?.querySelector("[data-load]");
  for (const element of all("[data-load]")) {
    const isLive = "live" in element.dataset || element === focused;
    if (awaitingRetry.has(element) || (isLive && lastHtml.has(element))) await load(element);
  }
  for (const tail of all("[data-tail]")) await extend(tail);
}

let refreshTimer;
let isRefreshing = false;
async function refresh() {
  if (isRefreshing) return;
  isRefreshing = true;
  clearTimeout(refreshTimer);
  const began = performance.now();
  try {
    if (!document.hidden && !isSignedOut() && !document.body.ariaBusy) {
      await (shownAddress ? refreshPage() : visit(location.href, { again: true }));
      await refreshFragments();
    }
  } catch (error) {
    if (error.notice) toast(error.message, true); // A stopped server and a sign-out show by themselves.
  } finally {
    isRefreshing = false;
    const pause = PAUSE_PER_WORK * (performance.now() - began);
    refreshTimer = setTimeout(refresh, Math.min(Math.max(pause, MIN_PAUSE_MS), MAX_PAUSE_MS));
  }
}

onEvent("click", "a[href]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.origin !== location.origin || link.closest(".prose")) open(link.href, "_blank", "noreferrer");
  else visit(link.href);
});
